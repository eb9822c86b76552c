// A figure is drawn when it comes into view, so a long report opens as quickly as a short one.

const read = (element) => element && JSON.parse(element.textContent);
const theme = read(document.getElementById("theme"));
const timeline = read(document.getElementById("timeline"));
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};
const AROUND_S = 8; // of an alarm, when zooming to it
const MARGINS_PX = 76; // of a figure, left and right together
const plots = document.querySelectorAll(".plot");
const visible = new Set();
let range = timeline?.span;

function band({ colour, spans }) {
  return {
    x: spans.flatMap(([start, end]) => [start, end, end, start, null]),
    y: spans.flatMap(() => [0, 0, 1, 1, null]),
    yaxis: "y2",
    mode: "none",
    fill: "toself",
    fillcolor: colour + "2e",
    hoverinfo: "skip",
  };
}

async function draw(plot) {
  const { data, layout, pins } = read(plot.firstElementChild);
  const timed = plot.classList.contains("time");
  plot.replaceChildren();
  Object.assign(layout, { template: { layout: theme }, width: plot.clientWidth, height: plot.clientHeight });
  if (timed) layout.xaxis.range = [...range];
  if (plot.matches(".time, .clock")) {
    Object.assign(layout.xaxis, clockTicks(layout.xaxis.range, plot.clientWidth - MARGINS_PX));
  }
  for (const trace of data.filter((own) => own.clock)) {
    trace[trace.clock] ??= decoded(timeline.ticks);
    trace.text = clockTexts(trace[trace.clock], timeline?.unix);
  }
  if (plot.classList.contains("shaded")) {
    layout.yaxis2 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
    data.push(...timeline.bands.map(band));
  }
  const own = timed ? { displayModeBar: false, doubleClick: false } : {};
  await Plotly.newPlot(plot, data, layout, { ...CONFIG, ...own });
  const decorate = () => {
    if (pins.length) placePins(plot, pins);
    if (plot.classList.contains("strips")) hideCrowdedNames(plot);
  };
  decorate();
  plot.on("plotly_afterplot", decorate);
  plot.on("plotly_relayout", (change) => {
    if (timed && ("xaxis.range[0]" in change || "xaxis.range[1]" in change)) zoom(plot.layout.xaxis.range);
    follow(plot);
  });
  if (timed) plot.on("plotly_doubleclick", () => zoom(timeline.span));
  letSwipesScroll(plot);
  plot.classList.add("drawn");
  follow(plot);
}

// Bring a figure to its box's width, the shared span of time, and the ticks that suit both.
function follow(plot) {
  if (!plot.classList.contains("drawn") || !plot.clientWidth) return;
  const { width, xaxis } = plot.layout;
  const change = width === plot.clientWidth ? {} : { width: plot.clientWidth };
  const span = plot.classList.contains("time") ? range : xaxis.range;
  if (String(xaxis.range) !== String(span)) change["xaxis.range"] = [...span];
  if (plot.matches(".time, .clock")) {
    const { tickvals, ticktext } = clockTicks(span, plot.clientWidth - MARGINS_PX);
    if (String(ticktext) !== String(xaxis.ticktext)) {
      Object.assign(change, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    }
  }
  if (Object.keys(change).length) Plotly.relayout(plot, change);
}

function zoom(span) {
  range = [...span];
  visible.forEach(follow);
}

function show(plot) {
  if (plot.firstElementChild?.tagName === "SCRIPT") draw(plot);
  else follow(plot);
}

// The names of a strip come longest spell first. The hidden ones show on hovering or zooming.
function hideCrowdedNames(plot) {
  const shown = [];
  for (const name of plot.querySelectorAll(".textpoint text")) {
    const box = name.getBoundingClientRect();
    const free = shown.every((other) => box.left > other.right + 6 || box.right < other.left - 6 || Math.abs(box.top - other.top) > 6);
    name.style.visibility = free ? "" : "hidden";
    if (free) shown.push(box);
  }
}

// Plotly takes every touch for a zoom. It gets them only while the figure's button is pressed.
function letSwipesScroll(plot) {
  const button = Object.assign(document.createElement("button"), { className: "zoom for-touch", textContent: "Zoom" });
  const { xaxis, yaxis } = plot.layout;
  const whole = { "xaxis.range": [...xaxis.range], "yaxis.range": [...yaxis.range] };
  const keepFromPlotly = (event) => plot.classList.contains("zooming") || event.stopPropagation();
  for (const type of ["touchstart", "touchmove", "touchend"]) {
    plot.addEventListener(type, keepFromPlotly, { capture: true, passive: true });
  }
  button.addEventListener("click", () => {
    const zooming = plot.classList.toggle("zooming");
    button.textContent = zooming ? "Reset" : "Zoom";
    if (zooming) return;
    if (plot.classList.contains("time")) zoom(timeline.span);
    else Plotly.relayout(plot, structuredClone(whole));
  });
  plot.append(button);
}

// A table that is too wide for its box becomes a list, in which each value has its heading.
function fitTable(table) {
  table.classList.remove("stacked");
  const room = table.parentElement.clientWidth - 2 * parseFloat(getComputedStyle(table.parentElement).paddingLeft);
  table.classList.toggle("stacked", table.offsetWidth > room + 1);
}

const tables = document.querySelectorAll("table");
for (const table of tables) {
  const [first, ...rows] = table.rows;
  if (!first || first.querySelector("td")) continue;
  first.classList.add("headings");
  for (const cell of rows.flatMap((row) => [...row.cells].slice(1))) {
    cell.dataset.heading = first.cells[cell.cellIndex]?.textContent ?? "";
  }
}

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      visible[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting) show(target);
    }
  },
  { rootMargin: "200px" },
);
plots.forEach((plot) => observer.observe(plot));

function fit() {
  tables.forEach(fitTable);
  visible.forEach(follow);
}
tables.forEach(fitTable);
addEventListener("resize", fit);
addEventListener("toggle", fit, { capture: true });

// Figures can't be drawn once the browser lays out the paper, so the page takes that width before.
function onPaper(printing) {
  document.documentElement.classList.toggle("paper", printing);
  fit();
  if (printing) plots.forEach((plot) => plot.checkVisibility() && show(plot));
}
addEventListener("beforeprint", () => onPaper(true));
addEventListener("afterprint", () => onPaper(false));
matchMedia("print").addEventListener("change", ({ matches }) => onPaper(matches));

for (const link of document.querySelectorAll("[data-start]")) {
  const { start, end } = link.dataset;
  link.addEventListener("click", () => {
    zoom([start - AROUND_S, Number(end) + AROUND_S]);
    const target = document.getElementById(link.hash.slice(1));
    if (target?.tagName === "DETAILS") target.open = true;
  });
}
document.getElementById("whole")?.addEventListener("click", () => zoom(timeline.span));
