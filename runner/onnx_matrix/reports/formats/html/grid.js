// The grid of cases against cells. Only the rows and columns in view exist as elements.

const ROW_HEIGHT = 30;
const HEAD_HEIGHT = 50;
const SPARE_ROWS = 2;
const PAGE_MARGIN = 12;
const FAILURE_TONES = ["bad", "unknown", "known"]; // the most urgent first
const grid = byId("grid");
const sheet = grid.querySelector(".sheet");
const drawn = { columns: null, rows: new Map() };
const longestName = cases.reduce((most, { name }) => Math.max(most, name.length), 12);

/** `rows` and `columns` are what the filters keep, as numbers of cases and cells; `at` is a place among them. */
const view = { rows: [], columns: [], lefts: [], groups: [], at: [0, 0], signs: new Set(), operator: null };

const nameWidth = () => Math.min(longestName * 7.2 + 28, Math.max(360, 600 - 20 * cells.length), grid.clientWidth * 0.4);
const isFailure = (mark) => FAILURE_TONES.includes(mark?.tone);
const markAt = (y, x) => run.marks[markNumber(view.rows[y], view.columns[x])];
const selection = () => [view.rows[view.at[0]], view.columns[view.at[1]]];
const isEmpty = () => !view.rows.length || !view.columns.length;

function numbersMatching(items, input, wordsOf) {
  const wanted = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (item) => wanted.every((word) => wordsOf(item).toLowerCase().includes(word));
  return [...items.keys()].filter((number) => matches(items[number]));
}

function applyFilters() {
  const selected = selection();
  const hasMark = (row) => view.columns.some((column) => view.signs.has(run.marks[markNumber(row, column)]?.sign));
  view.columns = numbersMatching(cells, byId("cell-filter"), ({ spoken, place }) => `${spoken} ${place}`);
  view.rows = numbersMatching(cases, byId("case-filter"), ({ name, operator }) => `${name} ${operator}`)
    .filter((row) => view.operator === null || cases[row].operator === view.operator)
    .filter((row) => view.columns.length && (!view.signs.size || hasMark(row)));
  byId("shown").textContent =
    `${grouped(view.rows.length)} of ${counted(cases.length, "case")}, ` +
    `${grouped(view.columns.length)} of ${counted(cells.length, "cell")}`;
  for (const button of byId("marks").children) {
    button.setAttribute("aria-pressed", view.signs.has(button.value));
  }
  grid.setAttribute("aria-rowcount", view.rows.length + 1);
  grid.setAttribute("aria-colcount", view.columns.length + 1);
  sheet.hidden = byId("detail").hidden = isEmpty();
  grid.querySelector(".empty").hidden = !isEmpty();
  measure();
  select(Math.max(0, view.rows.indexOf(selected[0])), Math.max(0, view.columns.indexOf(selected[1])));
}

/** The runs of neighbouring columns that are of one series. */
function groupsOf(columns) {
  const groups = [];
  columns.forEach((column, x) => {
    const title = cells[column].series + (cells[column].emulation ? ` (${cells[column].emulation})` : "");
    const last = groups.at(-1);
    if (last?.title === title) last.end = x + 1;
    else groups.push({ title, start: x, end: x + 1 });
  });
  return groups;
}

/** A column is as wide as its version needs, and a series as its title needs. Spare room is shared out. */
function measure() {
  const widths = view.columns.map((column) => Math.min(170, Math.max(42, cells[column].heading.length * 6 + 8)));
  view.groups = groupsOf(view.columns);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  for (const { title, start, end } of view.groups) {
    const lack = Math.min(300, title.length * 6.6 + 18) - sum(widths.slice(start, end));
    for (let x = start; x < end; x++) widths[x] += Math.max(0, lack) / (end - start);
  }
  const spare = Math.min(40, Math.max(0, grid.clientWidth - 1 - nameWidth() - sum(widths)) / widths.length);
  view.lefts = [nameWidth()];
  for (const width of widths) view.lefts.push(view.lefts.at(-1) + width + spare);
  sheet.style.cssText = `--name: ${view.lefts[0]}px; width: ${view.lefts.at(-1)}px`;
  sheet.style.height = `${HEAD_HEIGHT + view.rows.length * ROW_HEIGHT}px`;
  drawn.columns = null;
}

function between(start, end) {
  return Array.from({ length: Math.max(0, end - start) }, (_, step) => start + step);
}

function spanColumns(element, start, end) {
  element.style.left = `${view.lefts[start]}px`;
  element.style.width = `${view.lefts[end] - view.lefts[start]}px`;
  element.classList.toggle("first", view.groups.some((group) => group.start === start));
  return element;
}

function gridRow(y, xs) {
  const { name } = cases[view.rows[y]];
  const squares = xs.map((x) => {
    const mark = markAt(y, x);
    const title = `${name} on ${cells[view.columns[x]].spoken}: ${mark?.label ?? "not part of this run"}`;
    const attributes = { id: `at-${y}-${x}`, role: "gridcell", "aria-colindex": x + 2 };
    return spanColumns(html("div", { ...attributes, title, "aria-label": title }, mark && badge(mark)), x, x + 1);
  });
  const header = html("div", { role: "rowheader", class: "name", title: name }, name);
  const row = html("div", { role: "row", "aria-rowindex": y + 2 }, header, squares);
  row.style.top = `${HEAD_HEIGHT + y * ROW_HEIGHT}px`;
  return row;
}

function gridHead(xs) {
  const groups = view.groups.filter(({ start, end }) => end > xs[0] && start <= xs.at(-1));
  const series = groups.map(({ title, start, end }) =>
    spanColumns(html("div", { class: "series", title, "aria-hidden": true }, html("span", {}, title)), start, end),
  );
  const versions = xs.map((x) => {
    const { spoken, heading } = cells[view.columns[x]];
    const attributes = { role: "columnheader", "aria-colindex": x + 2, "aria-label": spoken, title: spoken };
    return spanColumns(html("div", attributes, heading), x, x + 1);
  });
  const corner = html("div", { role: "columnheader", class: "name" }, "Case");
  return html("div", { role: "row", class: "head", "aria-rowindex": 1 }, corner, series, versions);
}

/** Rows that stay in view are left alone: building them again is what would make a key press slow. */
function draw() {
  if (isEmpty()) return;
  const { scrollTop, scrollLeft, clientWidth, clientHeight } = grid;
  const top = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const ys = between(top, Math.min(view.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS));
  const xs = between(0, view.columns.length).filter(
    (x) => view.lefts[x + 1] > scrollLeft && view.lefts[x] < scrollLeft + clientWidth + 100,
  );
  if (drawn.columns !== `${xs}`) {
    Object.assign(drawn, { columns: `${xs}`, rows: new Map() });
    sheet.replaceChildren(gridHead(xs));
  }
  for (const [y, row] of drawn.rows) {
    if (ys.includes(y)) continue;
    row.remove();
    drawn.rows.delete(y);
  }
  for (const y of ys.filter((y) => !drawn.rows.has(y))) {
    drawn.rows.set(y, gridRow(y, xs));
    (drawn.rows.get(y - 1) ?? sheet.firstChild).after(drawn.rows.get(y));
  }
  const id = `at-${view.at.join("-")}`;
  sheet.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  byId(id)?.setAttribute("aria-selected", true);
  grid.setAttribute("aria-activedescendant", id);
}

const within = (value, least, most) => Math.max(least, Math.min(most, value));

function scrollToColumn(x) {
  grid.scrollLeft = within(grid.scrollLeft, view.lefts[x + 1] - grid.clientWidth, view.lefts[x] - view.lefts[0]);
}

function select(wantedY, wantedX) {
  if (isEmpty()) return;
  const y = within(wantedY, 0, view.rows.length - 1);
  const x = within(wantedX, 0, view.columns.length - 1);
  view.at = [y, x];
  const { scrollTop, clientHeight } = grid;
  grid.scrollTop = within(scrollTop, HEAD_HEIGHT + (y + 1) * ROW_HEIGHT - clientHeight, y * ROW_HEIGHT);
  scrollToColumn(x);
  draw();
  showDetail(view.rows[y], view.columns[x]);
}

/** Scrolls the page to show as much of the detail as it can without losing the top of the grid. */
function revealDetail() {
  const below = byId("detail").getBoundingClientRect().bottom + PAGE_MARGIN - innerHeight;
  const above = grid.getBoundingClientRect().top - PAGE_MARGIN;
  scrollBy(0, Math.max(0, Math.min(below, above)));
}

/** The next place in reading order, round the end if need be, whose mark is wanted. */
function seek(direction, wanted, [y, x] = view.at) {
  const width = view.columns.length;
  const total = view.rows.length * width;
  for (let step = 1; step <= total; step++) {
    const position = (y * width + x + direction * step + total) % total;
    const place = [Math.floor(position / width), position % width];
    if (wanted(markAt(...place))) return place;
  }
  return null;
}

function onGridKey(event) {
  const [y, x] = view.at;
  const page = Math.max(1, Math.floor((grid.clientHeight - HEAD_HEIGHT) / ROW_HEIGHT));
  const far = event.ctrlKey || event.metaKey;
  const moves = {
    ArrowUp: () => [y - 1, x],
    ArrowDown: () => [y + 1, x],
    ArrowLeft: () => [y, x - 1],
    ArrowRight: () => [y, x + 1],
    PageUp: () => [y - page, x],
    PageDown: () => [y + page, x],
    Home: () => [far ? 0 : y, 0],
    End: () => [far ? Infinity : y, Infinity],
    n: () => seek(1, isFailure),
    p: () => seek(-1, isFailure),
  };
  if (event.key === "Enter") byId("detail").focus();
  const isBrowserShortcut = event.altKey || (far && !["Home", "End"].includes(event.key));
  if (!Object.hasOwn(moves, event.key) || isBrowserShortcut) return;
  event.preventDefault();
  select(...(moves[event.key]() ?? view.at));
  revealDetail();
}

function resetFilters(operator = null) {
  byId("case-filter").value = operator ?? "";
  byId("cell-filter").value = "";
  view.operator = operator;
  view.signs.clear();
  applyFilters();
}

function selectFirst(wanted) {
  const place = seek(1, wanted, [0, -1]);
  if (place) select(...place);
  return place;
}

/** Brings into view the release that ends the selected failure. A long window gets its last failure selected. */
function showFix() {
  const [y, x] = view.at;
  const { end } = view.groups.find((group) => x < group.end);
  const fix = between(x, end).find((later) => markAt(y, later)?.tone === "good");
  if (fix === undefined) return;
  const fits = (first) => view.lefts[fix + 1] - view.lefts[first] <= grid.clientWidth - view.lefts[0];
  const last = between(x, fix).findLast((earlier) => markAt(y, earlier) === markAt(y, x));
  if (!fits(last)) return;
  if (!fits(x)) select(y, last);
  scrollToColumn(fix);
  draw();
}

function selectMostUrgent() {
  for (const tone of FAILURE_TONES) {
    if (selectFirst((mark) => mark?.tone === tone)) return showFix();
  }
}

function followOperator({ target }) {
  const operator = target.closest("[data-operator]")?.dataset.operator;
  if (operator === undefined) return;
  resetFilters(operator);
  selectFirst(isFailure);
  rememberSelection();
  byId("results").scrollIntoView();
  grid.focus({ preventScroll: true });
}

/** The legend: one button for each sign, which keeps the cases that have it. */
function signButtons() {
  const counts = run.marks.map(() => 0);
  for (const entry of run.grid.flat()) {
    if (entry >= 0) counts[run.entries[entry][0]]++;
  }
  return [...new Set(run.marks.map(({ sign }) => sign))].map((sign) => {
    const marks = run.marks.filter((mark) => mark.sign === sign);
    const count = marks.reduce((total, mark) => total + counts[run.marks.indexOf(mark)], 0);
    const labels = [...new Set(marks.map((mark) => mark.label))].join(" or ");
    const button = html("button", { value: sign }, badge(marks[0]), html("b", {}, grouped(count)), labels);
    button.addEventListener("click", () => {
      if (!view.signs.delete(sign)) view.signs.add(sign);
      applyFilters();
      if (view.signs.has(sign)) selectFirst((mark) => mark?.sign === sign);
      rememberSelection();
    });
    return button;
  });
}

function startGrid() {
  byId("marks").append(...signButtons());
  byId("cell-filter").addEventListener("input", applyFilters);
  byId("case-filter").addEventListener("input", () => {
    view.operator = null;
    applyFilters();
  });
  grid.addEventListener("scroll", draw, { passive: true });
  grid.addEventListener("keydown", onGridKey);
  // Not as a key goes down: browsers limit how often the address may change, and a held key repeats.
  byId("results").addEventListener("keyup", rememberSelection);
  grid.addEventListener("click", ({ target }) => {
    const square = target.closest("[role=gridcell]");
    if (!square) return;
    select(...square.id.split("-").slice(1).map(Number));
    rememberSelection();
    revealDetail();
  });
  addEventListener("click", followOperator);
  addEventListener("resize", () => {
    measure();
    draw();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && byId("detail").contains(event.target)) grid.focus();
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      byId("case-filter").focus();
    }
  });
  applyFilters();
  selectMostUrgent();
}
