// Elements, and how runs and numbers look. A string child is always a text node, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (text, tag = "p") => html(tag, { class: "note" }, text);

function button(label, attributes, onClick) {
  const element = html("button", attributes, label);
  element.addEventListener("click", onClick);
  return element;
}

const COLOURS = 7;
const DASHES = ["none", "6 3", "2 2", "8 2 2 2"];
const colourOf = (run) => `var(--run${run.index % COLOURS})`;
const dashesOf = (run) => DASHES[Math.floor(run.index / COLOURS) % DASHES.length];

function runLabel(run) {
  const stroke = { stroke: colourOf(run), "stroke-width": 3, "stroke-dasharray": dashesOf(run) };
  const swatch = svg("svg", { width: 16, height: 8 }, svg("path", { d: "M0 4H16", ...stroke }));
  return html("span", { class: "run", title: run.name }, swatch, html("span", {}, run.name));
}

const formatCount = (count) => count.toLocaleString("en-US");

function formatValue(value) {
  if (value === null) return "not finite";
  const size = Math.abs(value);
  if (size >= 1e10 || (size > 0 && size < 1e-4)) return value.toExponential(3);
  if (size >= 1000 || Number.isInteger(value)) return formatCount(Math.round(value));
  return value.toPrecision(4);
}

