"use strict";

const PIPES = ["s", "v", "m", "mte1", "mte2", "mte3", "fix"];
const GROUP_CORES = 3;
const FONT = "11px system-ui, sans-serif";

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });

// Strings become text nodes, so a user's words are never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function duration(ns) {
  if (ns < 1e3) return `${rounded(ns)} ns`;
  return ns < 1e6 ? `${rounded(ns / 1e3)} µs` : `${rounded(ns / 1e6)} ms`;
}

function size(bytes) {
  return bytes < 1024 ? `${rounded(bytes)} B` : `${rounded(bytes / 1024)} KiB`;
}

// Clears a canvas, and gives it that height in CSS pixels at the screen's resolution.
function surface(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";
  return pen;
}

function stroke(pen, style, ...points) {
  pen.strokeStyle = style;
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function label(pen, text, x, y, style, align = "left") {
  pen.fillStyle = style;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// The first position from `low` up to `high` whose value exceeds `limit`.
function firstPast(values, limit, low, high) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

function describeSite(site) {
  const path = site.source && site.target && site.source !== site.target ? `, ${site.source} → ${site.target}` : "";
  return `${site.op} ${site.buffer}`.trim() + path;
}
