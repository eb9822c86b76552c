// Seconds from the start, as minutes and seconds. `minutes` writes them as clock.py does.

const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const TICK_PX = 75;

function minutes(seconds, decimals = 0) {
  const [digits, fraction] = Math.abs(seconds).toFixed(decimals).split(".");
  const two = (value) => String(Math.floor(value) % 60).padStart(2, "0");
  const whole = Number(digits);
  const hours = Math.floor(whole / 3600);
  const start = hours ? `${hours}:${two(whole / 60)}` : Math.floor(whole / 60);
  return `${seconds < 0 ? "-" : ""}${start}:${two(whole)}${fraction ? `.${fraction}` : ""}`;
}

function clockTicks([start, end], width) {
  const least = ((end - start) * TICK_PX) / Math.max(width, TICK_PX);
  const step = TICKS_S.find((own) => own >= least) ?? Math.ceil(least / 3600) * 3600;
  const tickvals = [];
  for (let i = Math.max(Math.ceil(start / step), 0); i * step <= end; i++) tickvals.push(i * step);
  return { tickvals, ticktext: tickvals.map((t) => minutes(t, step < 1 ? 1 : 0)) };
}

function decoded({ dtype, bdata }) {
  const bytes = Uint8Array.from(atob(bdata), (letter) => letter.charCodeAt(0));
  return new (dtype === "f4" ? Float32Array : Float64Array)(bytes.buffer);
}

// `unix` is the time at the start, if it is known.
function clockTexts(seconds, unix) {
  const day = (t) => `, ${new Date(1000 * (unix + t)).toISOString().slice(11, 19)} UTC`;
  const text = (t) => (Number.isFinite(t) ? minutes(t, 1) + (unix ? day(t) : "") : "");
  return Array.from(seconds.bdata ? decoded(seconds) : seconds, text);
}
