const GUTTER = 118;
const ROW = 17;
const OCCUPANCY_ROW = 26;
const MOST_ARROWS = 400;
const SHORTEST_VIEW_NS = 10;

// Unpacks what spans.py describes. `busy` and `critical` are running sums, so a pixel's shade costs two searches.
async function unpackSpans({ count, tick_ns: tick, data }) {
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const columns = new Int32Array(await new Response(inflated).arrayBuffer());
  const [track, site, gap, length, link] = [0, 1, 2, 3, 4].map((n) => columns.subarray(n * count, (n + 1) * count));
  const [start, end, busy, critical] = [0, 0, 1, 1].map((extra) => new Float64Array(count + extra));
  const rows = new Map();
  for (let i = 0, time = 0, row = null; i < count; i++) {
    start[i] = time += gap[i] * tick;
    end[i] = time += length[i] * tick;
    busy[i + 1] = busy[i] + length[i] * tick;
    critical[i + 1] = critical[i] + (link[i] & 1) * length[i] * tick;
    if (row?.track !== track[i]) rows.set(track[i], (row = { track: track[i], index: rows.size, first: i }));
    row.last = i + 1;
  }
  return { track, site, link, start, end, busy, critical, rows, order: [...rows.values()] };
}

function coreName(track) {
  const core = Math.floor(track / PIPES.length);
  const [group, within] = [Math.floor(core / GROUP_CORES), core % GROUP_CORES];
  return within ? `vector ${(GROUP_CORES - 1) * group + within - 1}` : `cube ${group}`;
}

// The tracks, their time axis and the occupancy below them, which all show the time from `from` to `to`.
class Swimlane {
  constructor(onChoose) {
    this.canvas = byId("lanes");
    this.scroller = byId("scroller");
    this.scroller.onscroll = () => this.draw();
    byId("zoom-in").onclick = () => this.zoom(0.4);
    byId("zoom-out").onclick = () => this.zoom(2.5);
    byId("zoom-fit").onclick = () => this.look(0, this.total);
    this.scroller.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -0.1, ArrowRight: 0.1 }[key];
      if (step) this.look(this.from + step * this.length, this.length);
      if (key === "+" || key === "-") this.zoom(key === "+" ? 0.5 : 2);
    };
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 300), this.timeAt(event.offsetX));
    };
    this.canvas.onpointerdown = (event) => {
      this.drag = { x: event.clientX, from: this.from };
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      if (this.drag) this.look(this.drag.from - (event.clientX - this.drag.x) / this.scale, this.length);
      this.explain(this.drag ? -1 : this.spanAt(event), event);
    };
    this.canvas.onpointerup = (event) => {
      const span = this.drag?.x === event.clientX ? this.spanAt(event) : -1;
      this.drag = null;
      if (span >= 0) onChoose(this.siteOf(span));
    };
    this.canvas.onpointercancel = () => (this.drag = null);
    this.canvas.onpointerleave = () => this.explain(-1);
  }

  show(kernel, spans) {
    Object.assign(this, { kernel, spans, total: 1e3 * kernel.modelled_us });
    byId("tracks").style.height = `${spans.order.length * ROW}px`;
    this.scroller.scrollTop = 0;
    this.look(0, this.total);
  }

  get scale() { return (this.width - GUTTER) / this.length; }
  timeAt(x) { return this.from + (x - GUTTER) / this.scale; }
  xAt(time) { return Math.max(GUTTER, Math.min(this.width, GUTTER + (time - this.from) * this.scale)); }
  yAt(row) { return row.index * ROW - this.scroller.scrollTop; }
  siteOf(span) { return this.kernel.sites[this.spans.site[span]]; }

  look(from, length) {
    this.length = length;
    this.from = Math.max(0, Math.min(from, this.total - length));
    this.draw();
  }

  zoom(factor, centre = this.from + this.length / 2) {
    const length = Math.min(this.total, Math.max(SHORTEST_VIEW_NS, this.length * factor));
    this.look(centre - ((centre - this.from) * length) / this.length, length);
  }

  spanAt({ offsetX, offsetY }) {
    const row = this.spans.order[Math.floor((offsetY + this.scroller.scrollTop) / ROW)];
    if (!row || offsetX < GUTTER) return -1;
    const span = firstPast(this.spans.end, this.timeAt(offsetX), row.first, row.last);
    return span < row.last && this.spans.start[span] <= this.timeAt(offsetX + 1) ? span : -1;
  }

  explain(span, event) {
    const tooltip = byId("tooltip");
    tooltip.hidden = span < 0;
    if (span < 0) return;
    const { start, end, link } = this.spans;
    const place = (each) => `${describeSite(this.siteOf(each))}, line ${this.siteOf(each).line}`;
    const lines = [place(span), `${duration(end[span] - start[span])} modelled, from ${duration(start[span])}`];
    if (link[span] >> 1) lines.push(`waited for ${place(span + (link[span] >> 1))}`);
    tooltip.textContent = lines.join("\n");
    tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${event.clientY + 14}px`;
  }

  draw() {
    if (!this.spans || byId("timeline").hidden) return;
    const height = this.scroller.clientHeight;
    this.width = this.canvas.clientWidth;
    const pen = surface(this.canvas, height);
    const top = Math.floor(this.scroller.scrollTop / ROW);
    const rows = this.spans.order.slice(top, top + Math.ceil(height / ROW) + 1);
    for (const row of rows) this.drawLabels(pen, row, row === rows[0]);
    const launchEnd = this.xAt(this.spans.order.reduce((least, row) => Math.min(least, this.spans.start[row.first]), Infinity));
    if (launchEnd - GUTTER > 44) label(pen, "launch", (GUTTER + launchEnd) / 2, ROW / 2, colour("quiet"), "center");
    this.drawArrows(pen, rows.flatMap((row) => this.drawRow(pen, row)));
    this.drawAxis();
    this.drawOccupancy();
  }

  drawLabels(pen, row, isTop) {
    const y = this.yAt(row);
    const name = coreName(row.track);
    const isFirst = row.index === 0 || coreName(this.spans.order[row.index - 1].track) !== name;
    pen.fillStyle = colour(row.index % 2 ? "card" : "stripe");
    pen.fillRect(GUTTER, y, this.width, ROW);
    if (isFirst) stroke(pen, colour("rule"), [0, y], [this.width, y]);
    if (isFirst || isTop) label(pen, name, 2, y + ROW / 2, colour("ink"));
    label(pen, PIPES[row.track % PIPES.length].toUpperCase(), GUTTER - 8, y + ROW / 2, colour("quiet"), "right");
  }

  // Gives the spans that it drew one by one. Where they are too many, each pixel is shaded by how busy it is.
  drawRow(pen, row) {
    const { start, end, link, busy, critical } = this.spans;
    const [y, fill, ink] = [this.yAt(row), colour(PIPES[row.track % PIPES.length]), colour("ink")];
    const first = firstPast(end, this.from, row.first, row.last);
    const last = firstPast(start, this.from + this.length, first, row.last);
    if (last - first > this.width / 2) {
      const sumUntil = (sums, time) => {
        const i = firstPast(end, time, first, last);
        return sums[i] + (i < last && sums[i + 1] > sums[i] ? Math.max(0, time - start[i]) : 0);
      };
      for (const [sums, style, top, height] of [[busy, fill, 2, ROW - 4], [critical, ink, ROW - 4, 2]]) {
        pen.fillStyle = style;
        for (let x = GUTTER; x < this.width; x++) {
          const share = (sumUntil(sums, this.timeAt(x + 1)) - sumUntil(sums, this.timeAt(x))) * this.scale;
          if (share <= 0) continue;
          pen.globalAlpha = Math.min(1, share);
          pen.fillRect(x, y + top, 1, height);
        }
      }
      pen.globalAlpha = 1;
      return [];
    }
    const drawn = [];
    for (let i = first; i < last; i++) {
      const x = this.xAt(start[i]);
      const whole = this.xAt(end[i]) - x;
      const width = whole > 3 ? whole - 1 : Math.max(whole, 0.4);
      pen.fillStyle = fill;
      pen.fillRect(x, y + 2, width, ROW - 4);
      pen.fillStyle = ink;
      if (link[i] & 1) pen.fillRect(x, y + ROW - 4, width, 2);
      const name = this.siteOf(i).buffer || this.siteOf(i).op;
      if (width > 20 && pen.measureText(name).width < width - 6) label(pen, name, x + 3, y + ROW / 2 - 0.5, "#fff");
      drawn.push(i);
    }
    return drawn;
  }

  drawArrows(pen, drawn) {
    const { track, start, end, link, rows } = this.spans;
    const held = drawn.filter((i) => link[i] >> 1 && start[i] > this.from);
    if (held.length > MOST_ARROWS) return;
    pen.fillStyle = colour("ink");
    pen.globalAlpha = 0.45;
    for (const i of held) {
      const cause = i + (link[i] >> 1);
      const middle = (span) => this.yAt(rows.get(track[span])) + ROW / 2;
      stroke(pen, pen.fillStyle, [this.xAt(end[cause]), middle(cause)], [this.xAt(start[i]), middle(i)]);
      pen.fillRect(this.xAt(start[i]) - 1.5, middle(i) - 1.5, 3, 3);
    }
    pen.globalAlpha = 1;
  }

  drawAxis() {
    const pen = surface(byId("axis"), 20);
    const least = 90 / this.scale;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
    const quiet = colour("quiet");
    label(pen, "modelled µs", 2, 9, quiet);
    for (let time = Math.ceil(this.from / step) * step; time < this.from + this.length; time += step) {
      stroke(pen, quiet, [this.xAt(time), 15], [this.xAt(time), 20]);
      label(pen, (time / 1e3).toLocaleString("en", { maximumFractionDigits: 4 }), this.xAt(time), 8, quiet, "center");
    }
  }

  drawOccupancy() {
    const curves = this.kernel.occupancy;
    const pen = surface(byId("occupancy"), curves.length * OCCUPANCY_ROW);
    curves.forEach(({ name, capacity, ns, bytes }, index) => {
      const [floor, height] = [(index + 1) * OCCUPANCY_ROW - 2, OCCUPANCY_ROW - 4];
      pen.fillStyle = colour("stripe");
      pen.fillRect(GUTTER, floor - height, this.width - GUTTER, height);
      pen.fillStyle = colour({ UB: "v", L1: "mte2", L0C: "m" }[name] ?? "mte1");
      pen.beginPath();
      ns.forEach((time, step) => {
        pen.lineTo(this.xAt(time), floor - (height * (bytes[step - 1] ?? 0)) / capacity);
        pen.lineTo(this.xAt(time), floor - (height * bytes[step]) / capacity);
      });
      pen.fill();
      label(pen, name, 2, floor - height / 2, colour("ink"));
      const peak = `${rounded(Math.max(...bytes) / 1024)} / ${size(capacity)}`;
      label(pen, peak, GUTTER - 8, floor - height / 2, colour("quiet"), "right");
    });
  }
}
