// The summary and the hparams, each with a column for every run that is shown.

const NOTHING = "–";

function table(corner, runs, rows) {
  const style = `width: ${70 / runs.length}%`;
  const head = html("tr", {}, corner.map((text) => html("th", {}, text)),
    runs.map((run) => html("th", { scope: "col", style }, runLabel(run))));
  return html("div", { class: "card table" },
    html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

function summaryTable(summary, runs) {
  const row = (key, kind, cells) =>
    html("tr", {}, html("th", { scope: "row" }, key), html("td", {}, note(kind, "span")), cells);

  const rowsOf = ({ key, best, cells }) => {
    const cellsOf = (field) => {
      const values = runs.map((run) => cells[run.index]?.[field]);
      const finite = values.filter(Number.isFinite);
      const winner = finite.length > 1 ? (best === "lowest" ? smallest : largest)(finite) : NaN;
      return values.map((value, i) => value === undefined
        ? html("td", {}, NOTHING)
        : html("td", value === winner ? { class: "winner" } : {}, formatValue(value),
            field === "best" && note(`at batch ${formatCount(cells[runs[i].index].best_batch)}`, "span")));
    };
    return [row(key, "final", cellsOf("final")), row("", best, cellsOf("best"))];
  };

  const lengths = runs.map((run) =>
    html("td", {}, formatCount(run.end.batch), run.torn && note("and an unfinished line", "span")));
  return table(["Key", ""], runs, [row("time/batch", "final", lengths), summary.map(rowsOf)]);
}

const hparamRow = (key, values) => html("tr", {}, html("th", { scope: "row" }, key),
  values.map((value) => html("td", { class: "text" }, value ?? NOTHING)));

function hparamsSection(hparams, runs) {
  const known = runs.filter((run) => run.has_config);
  const unknown = runs.filter((run) => !run.has_config).map((run) => run.name);
  const differing = hparams.filter((row) => row.differs).sort((a, b) => a.key.localeCompare(b.key));
  const shared = hparams.filter((row) => !row.differs);
  return [
    html("h2", {}, differing.length > 0 ? "Hparams that differ" : "Hparams"),
    differing.length > 0 && table(["Key"], known,
      differing.map(({ key, values }) => hparamRow(key, known.map((run) => values[run.index])))),
    unknown.length > 0 && note(`There is no config.yaml for ${unknown.join(", ")}.`),
    shared.length > 0 && html("details", {},
      html("summary", {}, "The same in every run", note(formatCount(shared.length), "span")),
      table(["Key", "Value"], [],
        shared.map(({ key, values }) => hparamRow(key, [values.find((value) => value !== null)])))),
  ];
}

