// A scale has `at`, which takes a value to its place from 0 to 1, and labelled `ticks`.

// Beyond this, the width of a range could overflow; below its inverse, a step could vanish.
const LARGEST = 1e300;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sequence = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

/** The smallest of 1, 2 and 5 times a power of ten that is at least `size`. */
function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/** `size` is that of the axis's largest value, so that its labels are of one kind. */
function tickLabel(value, size = Math.abs(value)) {
  const short = (number) => Number(number.toPrecision(10));
  if (value === 0) return "0";
  if (size >= 1e12 || size < 1e-3) return short(value).toExponential().replace("+", "");
  const fits = ([unit]) => size >= 1e4 && Math.abs(value) >= unit;
  const [unit, suffix] = [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(fits) ?? [1, ""];
  return short(value / unit) + suffix;
}

/** With `counts`, the ticks are whole numbers and the range is not widened to the next one. */
function linearScale(low, high, mostTicks, counts = false) {
  [low, high] = [clamp(low, -LARGEST, LARGEST), clamp(high, -LARGEST, LARGEST)];
  if (high - low < 1 / LARGEST) {
    const room = Math.abs(low) > 1 / LARGEST ? Math.abs(low) / 10 : 1;
    [low, high] = [counts ? low : low - room, high + room];
  }
  const step = roundStep(Math.max((high - low) / mostTicks, counts ? 1 : 0));
  const first = Math.floor(low / step);
  const last = counts ? Math.floor(high / step) : Math.ceil(high / step);
  if (!counts) [low, high] = [first * step, last * step];
  const size = Math.max(Math.abs(low), Math.abs(high));
  return {
    at: (value) => clamp((value - low) / (high - low), 0, 1),
    ticks: sequence(first, last).map((i) => ({ value: i * step, label: tickLabel(i * step, size) })),
  };
}

/** For a positive range. Smaller values lie on the axis. */
function logScale(low, high, mostTicks) {
  const decades = Math.log10(high) - Math.log10(low);
  const [from, to] = [Math.log10(low) - decades / 25, Math.log10(high) + decades / 25];
  if (decades === 0) return linearScale(low, high, mostTicks);
  const at = (value) => (value > 0 ? clamp((Math.log10(value) - from) / (to - from), 0, 1) : 0);
  const stride = Math.ceil(decades / mostTicks);
  const roundValues = sequence(Math.floor(from), Math.ceil(to))
    .filter((power) => power % stride === 0)
    .flatMap((power) => (decades < 2.5 ? [1, 2, 5] : [1]).map((factor) => Number(`${factor}e${power}`)));
  const ticks = decades < 1
    ? linearScale(low, high, mostTicks).ticks
    : roundValues.map((value) => ({ value, label: tickLabel(value) }));
  return { at, ticks: ticks.filter(({ value }) => at(value) > 0 && at(value) < 1) };
}

