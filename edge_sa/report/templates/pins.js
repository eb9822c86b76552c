// Pins are links over a figure, so a click, a tap and the keyboard all reach them.

const PIN_PX = 30; // between their middles
const SVG = "http://www.w3.org/2000/svg";

// The free spot that is nearest to a point, searched in rings around it.
function freeSpot(x, y, taken, width, height) {
  const edge = PIN_PX / 2;
  for (let radius = 0; radius < Math.hypot(width, height); radius += PIN_PX / 3) {
    const count = Math.ceil((2 * Math.PI * radius) / (PIN_PX / 3)) || 1;
    for (let i = 0; i < count; i++) {
      const a = x + radius * Math.sin((2 * Math.PI * i) / count);
      const b = y - radius * Math.cos((2 * Math.PI * i) / count);
      if (a < edge || b < edge || a > width - edge || b > height - edge) continue;
      if (taken.every(([c, d]) => (a - c) ** 2 + (b - d) ** 2 >= PIN_PX ** 2)) return [a, b];
    }
  }
  return null;
}

function svgElement(name, attributes) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// A pin that had to move has a line to its point. Those that find no room are counted.
function placePins(plot, pins) {
  const outer = plot.getBoundingClientRect();
  const area = plot.querySelector(".nsewdrag");
  const [left, top, width, height] = ["x", "y", "width", "height"].map((key) => area[key].baseVal.value);
  if (!outer.width) return;
  const share = (value, [low, high]) => (value - low) / (high - low);
  const layer = Object.assign(document.createElement("div"), { className: "pins" });
  Object.assign(layer.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  const lines = layer.appendChild(svgElement("svg", { width, height }));
  const taken = [];
  let crowded = 0;
  for (const pin of pins) {
    const x = width * share(pin.x, plot.layout.xaxis.range);
    const y = height * (1 - share(pin.y, plot.layout.yaxis.range));
    if (!(x > -1 && x < width + 1 && y > -1 && y < height + 1)) continue;
    lines.append(svgElement("circle", { cx: x, cy: y, r: 3, fill: pin.colour }));
    const spot = crowded ? null : freeSpot(x, y, taken, width, height);
    if (!spot) {
      crowded++;
      continue;
    }
    taken.push(spot);
    lines.append(svgElement("line", { x1: x, y1: y, x2: spot[0], y2: spot[1], stroke: pin.colour }));
    const link = Object.assign(document.createElement("a"), { className: "pin", href: pin.href, title: pin.title, textContent: pin.text });
    Object.assign(link.style, { left: `${spot[0]}px`, top: `${spot[1]}px`, background: pin.colour });
    layer.append(link);
  }
  if (crowded) {
    layer.append(Object.assign(document.createElement("small"), { textContent: `Zoom in for ${crowded} more.` }));
  }
  plot.querySelector(".pins")?.remove();
  plot.append(layer);
}
