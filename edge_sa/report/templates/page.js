"use strict";
// A figure is drawn when it comes into view, so a long report opens as quickly as a short one.

const read = (element) => element && JSON.parse(element.textContent);
const theme = read(document.getElementById("theme"));
const timeline = read(document.getElementById("timeline"));
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};
const AROUND_S = 8; // of an alarm, when zooming to it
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
  const { data, layout } = read(plot.firstElementChild);
  const timed = plot.classList.contains("time");
  plot.replaceChildren();
  layout.template = { layout: theme };
  if (timed) layout.xaxis.range = [...range];
  if (plot.classList.contains("shaded")) {
    layout.yaxis2 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
    data.push(...timeline.bands.map(band));
  }
  const own = timed ? { displayModeBar: false, doubleClick: false } : {};
  await Plotly.newPlot(plot, data, layout, { ...CONFIG, ...own });
  plot.on("plotly_click", ({ points: [point] }) => {
    if (point.id) location.hash = point.id;
  });
  if (timed) {
    plot.on("plotly_relayout", (change) => {
      if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) zoom(plot.layout.xaxis.range);
    });
    plot.on("plotly_doubleclick", () => zoom(timeline.span));
  }
  plot.classList.add("drawn");
  follow(plot);
}

function follow(plot) {
  if (plot.matches(".time.drawn") && String(plot.layout.xaxis.range) !== String(range)) {
    Plotly.relayout(plot, { "xaxis.range": [...range] });
  }
}

function zoom(span) {
  range = [...span];
  visible.forEach(follow);
}

function show(plot) {
  if (plot.firstElementChild?.tagName === "SCRIPT") draw(plot);
  else follow(plot);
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
const plots = document.querySelectorAll(".plot");
plots.forEach((plot) => observer.observe(plot));
addEventListener("beforeprint", () => plots.forEach((plot) => plot.checkVisibility() && show(plot)));

for (const link of document.querySelectorAll("[data-start]")) {
  const { start, end } = link.dataset;
  link.addEventListener("click", () => zoom([start - AROUND_S, Number(end) + AROUND_S]));
}
document.getElementById("whole")?.addEventListener("click", () => zoom(timeline.span));
