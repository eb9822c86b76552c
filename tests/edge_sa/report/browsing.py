"""Looking at a page and touching it."""

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
TABLET = {"viewport": {"width": 820, "height": 1100}, "is_mobile": True, "has_touch": True}
RANGE = "plot => plot.layout.xaxis.range"


def drawn(page, selector):
    page.locator(selector).first.scroll_into_view_if_needed()
    return page.wait_for_selector(f"{selector}.drawn")


def traces(plot):
    return plot.evaluate(
        "plot => plot._fullData.map(t => ({name: t.name, x: Array.from(t.x ?? []), "
        "y: Array.from(t.y), colour: t.line?.color}))"
    )


def centred(plot):
    """Scroll a figure to the middle of the screen, and return the middle of its axes."""
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    box = plot.query_selector(".nsewdrag").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def swipe(page, start, right, down, steps=10):
    """One finger, through the browser's own handling of touch."""
    session = page.context.new_cdp_session(page)
    for step in range(steps + 1):
        point = {"x": start[0] + right * step / steps, "y": start[1] + down * step / steps}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()
