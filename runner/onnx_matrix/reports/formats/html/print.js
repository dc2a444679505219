// The grid for paper, which cannot scroll: every case and every cell, in tables as wide as a page.

const COLUMNS_ON_PAPER = 10;

function paperTable(columns) {
  const series = groupsOf(columns).map(({ title, start, end }) =>
    html("th", { scope: "colgroup", colspan: end - start }, title),
  );
  const versions = columns.map((column) => html("th", { scope: "col" }, cells[column].heading));
  const corner = html("th", { scope: "col", rowspan: 2 }, "Case");
  const head = html("thead", {}, html("tr", {}, corner, series), html("tr", {}, versions));
  const body = html("tbody");
  for (const [row, { name }] of cases.entries()) {
    const marks = columns.map((column) => run.marks[markNumber(row, column)]);
    const squares = marks.map((mark) => html("td", {}, mark && badge(mark)));
    body.append(html("tr", {}, html("th", { scope: "row" }, name), squares));
  }
  return html("table", {}, head, body);
}

function watchPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    const tables = [];
    for (let start = 0; start < cells.length; start += COLUMNS_ON_PAPER) {
      tables.push(paperTable(between(start, Math.min(cells.length, start + COLUMNS_ON_PAPER))));
    }
    byId("paper").replaceChildren(...tables);
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    byId("paper").replaceChildren();
    for (const details of folded) details.open = false;
  });
}
