// The run, unpacked from what data.py stored. Text from it reaches the page only as text nodes.

const run = JSON.parse(document.getElementById("data").textContent);
const text = (number) => run.texts[number];

const cases = run.cases.map(([name, digest, dataSets, ...texts]) => {
  const [operator, golden, notes, runCommand, explainCommand] = texts.map(text);
  return { name, digest, dataSets: dataSets.map(text), operator, golden, notes, runCommand, explainCommand };
});
const cells = run.cells.map((cell) => {
  const remarks = [cell.isBaseline && "baseline", cell.emulation].filter(Boolean);
  return {
    ...cell,
    remarks,
    spoken: remarks.length ? `${cell.name} (${remarks.join(", ")})` : cell.name,
    heading: cell.isBaseline ? `${cell.version} (baseline)` : cell.version,
  };
});

/** The number of a result's mark, or -1 where the run has no such result. */
const markNumber = (row, column) => run.entries[run.grid[row][column]]?.[0] ?? -1;

function resultAt(row, column) {
  const entry = run.entries[run.grid[row][column]];
  if (!entry) return null;
  const [mark, provenance, differences, largest, explainFlags, ...texts] = entry;
  const [reason, detail, remark, log] = texts.map(text);
  const [keys, values, packages] = run.provenance[provenance];
  const ran = keys.map((key, place) => [key, values[place]]);
  return {
    mark: run.marks[mark],
    differences: differences.map(differenceAt),
    largest,
    explainFlags: explainFlags === null ? null : text(explainFlags),
    reason,
    detail,
    remark,
    log,
    ran,
    packages,
  };
}

function differenceAt(number) {
  const [dataSet, count, total, index, picture, error, noise, atol, ...texts] = run.differences[number];
  const [output, kind, detail, got, want, look, measure] = texts.map(text);
  const numbers = { dataSet, count, total, index, picture, error, noise, atol };
  return { ...numbers, output, kind, detail, got, want, look, measure };
}

const byId = (id) => document.getElementById(id);
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (mark) => html("span", { class: `mark ${mark.tone}`, "aria-hidden": "true" }, mark.sign);
