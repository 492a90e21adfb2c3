// Puts the page together.

const CHARTS_AT_ONCE = 12;

const data = JSON.parse(document.getElementById("data").textContent);
const view = {
  runs: data.runs.map((run, index) => ({ ...run, index, shown: true })),
  grids: data.grids,
  axis: data.axes[0],
};

const runButtons = view.runs.map((run) =>
  button(runLabel(run), {}, (event) => {
    if (event.shiftKey) for (const other of view.runs) other.shown = other === run;
    else run.shown = !run.shown;
    update();
  }));
const axisButtons = data.axes.map((axis) =>
  button(AXIS_NAMES[axis], {}, () => {
    view.axis = axis;
    update();
  }));
const tables = html("div");

function update() {
  runButtons.forEach((element, i) => element.setAttribute("aria-pressed", view.runs[i].shown));
  axisButtons.forEach((element, i) => element.setAttribute("aria-pressed", data.axes[i] === view.axis));
  for (const chart of document.querySelectorAll(".chart")) chart.dispatchEvent(new Event("redraw"));
  const shown = view.runs.filter((run) => run.shown);
  tables.replaceChildren(html("div", {},
    html("h2", {}, "Summary"), summaryTable(data.summary, shown), hparamsSection(data.hparams, shown)));
}

function leadingCharts() {
  const cards = data.topics.map(({ charts, remedy }) =>
    charts.map((chart) => new Chart(chart, view, remedy).element));
  const absent = data.topics
    .filter(({ charts }) => charts.length === 0)
    .map(({ title, remedy }) =>
      html("section", { class: "card" }, html("h3", {}, `${title}: not logged`), note(remedy)));
  return [html("div", { class: "charts leading" }, cards), html("div", { class: "absent" }, absent)];
}

/** A group's charts are made only when they are asked for, since there may be thousands. */
function foldedGroup(title, charts, open) {
  const grid = html("div", { class: "charts" });
  const showMore = () => {
    const start = grid.childElementCount;
    for (const chart of charts.slice(start, start + CHARTS_AT_ONCE)) grid.append(new Chart(chart, view).element);
    more.textContent = `Show more (${formatCount(charts.length - grid.childElementCount)} left)`;
    more.hidden = grid.childElementCount === charts.length;
  };
  const more = button("", { hidden: "" }, showMore);
  const group = html("details", {},
    html("summary", {}, title, note(formatCount(charts.length), "span")), grid, more);
  group.addEventListener("toggle", showMore, { once: true });
  group.open = open;
  return group;
}

function otherKeys() {
  const groups = html("div");
  const filter = html("input", { type: "search", placeholder: "Filter keys", "aria-label": "Filter keys" });
  const list = () => {
    const words = filter.value.toLowerCase().split(" ").filter(Boolean);
    const fits = ({ key }) => words.every((word) => key.toLowerCase().includes(word));
    const found = data.groups
      .map(({ title, charts }) => ({ title, charts: charts.filter(fits) }))
      .filter(({ charts }) => charts.length > 0)
      .map(({ title, charts }, i) => foldedGroup(title, charts, words.length > 0 && i === 0));
    groups.replaceChildren(html("div", {}, found.length > 0 ? found : note("No key matches.")));
  };
  filter.addEventListener("input", list);
  list();
  return [html("h2", {}, "Other keys"), filter, groups];
}

document.title = `${view.runs.map((run) => run.name).join(", ")} – training report`;
document.body.append(
  html("header", {},
    html("h1", {}, "Training report"),
    html("div", { class: "legend", role: "group", "aria-label": "Runs" }, runButtons),
    html("div", { class: "axes", role: "group", "aria-label": "x axis" }, note("x axis", "span"), axisButtons)),
  html("main", {},
    leadingCharts(),
    note("Long curves show the mean of neighbouring points, in a band from their lowest to their highest. " +
      "A × marks values that are not finite. Click a run to hide it, or shift-click to see it alone."),
    tables,
    data.groups.length > 0 && otherKeys(),
    html("footer", {}, note(`Written by composer ${data.version}`))),
  tooltip);
update();
