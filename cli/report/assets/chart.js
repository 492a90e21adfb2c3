// One key's chart. A bin of several points is drawn as their mean, inside a band of their range.

const MARGIN = { top: 10, right: 14, bottom: 34 };
const MOST_DOTS = 40;
const AXIS_NAMES = { batch: "batches", sample: "samples" };
const tooltip = html("div", { class: "card tooltip", hidden: "" });

function binsOf(curve, grids) {
  const nulls = new Set(curve.nulls);
  return curve.values.map((value, i) => {
    const [mean, low, high] = Array.isArray(value) ? value : [value, value, value];
    const place = grids[curve.grid][i];
    return { batch: place.slice(0, 2), sample: place.slice(2), mean, low, high, gap: nulls.has(i) };
  });
}

/** The stretches of finite values that no null interrupts. */
function stretchesOf(bins) {
  const stretches = [[]];
  for (const bin of bins) {
    if (bin.mean !== null) stretches.at(-1).push(bin);
    if (bin.gap) stretches.push([]);
  }
  return stretches.filter((stretch) => stretch.length > 0);
}

const finiteBins = (series) => series.flatMap(({ bins }) => bins).filter((bin) => bin.mean !== null);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

/** Whether a few huge values would flatten the rest on a linear scale. */
function suitsLogScale(series) {
  const bins = finiteBins(series).sort((a, b) => a.mean - b.mean);
  if (bins.length === 0 || bins.some((bin) => bin.low <= 0)) return false;
  return largest(bins.map((bin) => bin.high)) > 30 * bins[bins.length >> 1].mean;
}

class Chart {
  /** `view` has the runs, the grids and the x axis. */
  constructor({ key, curves }, view, remedy = "") {
    this.view = view;
    this.series = view.runs
      .filter((run) => curves[run.index])
      .map((run) => ({ run, bins: binsOf(curves[run.index], view.grids) }));
    this.log = suitsLogScale(this.series);
    this.logButton = button("log", { title: "Logarithmic scale" }, () => {
      this.log = !this.log;
      this.draw();
    });
    this.plot = svg("svg", { class: "plot", role: "img", "aria-label": key });
    this.plot.addEventListener("pointermove", (event) => this.hover(event));
    this.plot.addEventListener("pointerleave", () => this.leave());
    this.cursor = svg("g");

    const absent = view.runs.filter((run) => !curves[run.index]).map((run) => run.name);
    const who = absent.length > 3 ? `${absent.length} of the runs` : absent.join(", ");
    this.element = html("section", { class: "card chart" },
      html("div", { class: "title" }, html("h3", {}, key), this.logButton),
      this.plot,
      absent.length > 0 && note(`Not logged by ${who}. ${remedy}`));
    this.element.addEventListener("redraw", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.plot);
  }

  get shown() {
    return this.series.filter(({ run }) => run.shown);
  }

  draw() {
    const { width, height } = this.plot.getBoundingClientRect();
    if (width === 0) return;
    const yScale = this.yScale();
    const left = 14 + 6.5 * Math.max(3, ...yScale.ticks.map(({ label }) => label.length));
    const right = width - MARGIN.right;
    this.bottom = height - MARGIN.bottom;
    // Every chart spans the same range, so that they can be read against each other.
    const end = largest([1, ...this.view.runs.filter((run) => run.shown).map((run) => run.end[this.view.axis])]);
    const xScale = linearScale(0, end, Math.max(2, (right - left) / 55), true);

    const snap = (pixels) => Math.round(pixels * 10) / 10;
    const toX = (count) => snap(left + xScale.at(count) * (right - left));
    this.x = (bin) => toX((bin[this.view.axis][0] + bin[this.view.axis][1]) / 2);
    this.y = (value) => snap(this.bottom - yScale.at(value) * (this.bottom - MARGIN.top));

    const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
    this.plot.replaceChildren(svg("g", {},
      yScale.ticks.map((tick) => [
        svg("path", { class: "grid", d: `M${left} ${this.y(tick.value)}H${right}` }),
        label(left - 7, this.y(tick.value) + 4, "end", tick.label)]),
      xScale.ticks.map((tick) => [
        svg("path", { class: "axis", d: `M${toX(tick.value)} ${this.bottom}v4` }),
        label(toX(tick.value), this.bottom + 16, "middle", tick.label)]),
      svg("path", { class: "axis", d: `M${left} ${this.bottom}H${right}` }),
      label((left + right) / 2, height - 3, "middle", AXIS_NAMES[this.view.axis]),
      this.shown.map((series) => this.drawBand(series)),
      this.shown.map((series) => this.drawLine(series)),
      this.cursor));
  }

  yScale() {
    const values = finiteBins(this.shown).flatMap((bin) => [bin.low, bin.high]);
    const positive = values.filter((value) => value > 0);
    const log = this.log && positive.length > 0;
    this.logButton.setAttribute("aria-pressed", log);
    if (log) return logScale(smallest(positive), largest(positive), 6);
    return values.length > 0 ? linearScale(smallest(values), largest(values), 6) : linearScale(0, 1, 1);
  }

  trace(bins, field) {
    return bins.map((bin) => `${this.x(bin)} ${this.y(bin[field])}`).join("L");
  }

  dot(bin, radius) {
    return svg("circle", { class: "dot", cx: this.x(bin), cy: this.y(bin.mean), r: radius });
  }

  drawBand({ run, bins }) {
    if (bins.every((bin) => bin.low === bin.high)) return null;
    const outline = (part) => `M${this.trace(part, "high")}L${this.trace([...part].reverse(), "low")}Z`;
    return svg("path", { class: "band", color: colourOf(run), d: stretchesOf(bins).map(outline).join("") });
  }

  drawLine({ run, bins }) {
    const stretches = stretchesOf(bins);
    const sparse = bins.length <= MOST_DOTS && bins.every(({ batch }) => batch[0] === batch[1]);
    const dotted = stretches.filter((part) => sparse || part.length === 1).flat();
    const cross = (bin) => `M${this.x(bin) - 3} ${MARGIN.top - 8}l6 6m0 -6l-6 6`;
    return svg("g", { color: colourOf(run) },
      svg("path", {
        class: "line",
        "stroke-dasharray": dashesOf(run),
        d: stretches.map((part) => `M${this.trace(part, "mean")}`).join(""),
      }),
      svg("path", { class: "cross", d: bins.filter((bin) => bin.gap).map(cross).join("") }),
      dotted.map((bin) => this.dot(bin, 3.5)));
  }

  describe(bin) {
    const [first, last] = bin[this.view.axis].map(formatCount);
    const parts = [first === last ? `${this.view.axis} ${last}` : `${AXIS_NAMES[this.view.axis]} ${first}–${last}`];
    if (bin.low !== bin.high) parts.push(`from ${formatValue(bin.low)} to ${formatValue(bin.high)}`);
    if (bin.gap && bin.mean !== null) parts.push("some not finite");
    return parts.join(", ");
  }

  hover(event) {
    const pointer = event.clientX - this.plot.getBoundingClientRect().left;
    const distance = (bin) => Math.abs(this.x(bin) - pointer);
    const nearest = (bins) => bins.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const found = this.shown.map(({ run, bins }) => ({ run, bin: nearest(bins) }));
    if (found.length === 0) return;

    const x = this.x(nearest(found.map(({ bin }) => bin)));
    this.cursor.replaceChildren(
      svg("path", { class: "axis", d: `M${x} ${MARGIN.top}V${this.bottom}` }),
      ...found.filter(({ bin }) => bin.mean !== null)
        .map(({ run, bin }) => svg("g", { color: colourOf(run) }, this.dot(bin, 4.5))));
    tooltip.replaceChildren(...found.flatMap(({ run, bin }) =>
      [runLabel(run), html("b", {}, formatValue(bin.mean)), note(this.describe(bin), "span")]));
    tooltip.hidden = false;
    const { clientWidth, clientHeight } = document.documentElement;
    const below = event.clientY + 18 + tooltip.offsetHeight < clientHeight;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, clientWidth - tooltip.offsetWidth - 4))}px`;
    tooltip.style.top = `${Math.max(4, event.clientY + (below ? 18 : -18 - tooltip.offsetHeight))}px`;
  }

  leave() {
    this.cursor.replaceChildren();
    tooltip.hidden = true;
  }
}

