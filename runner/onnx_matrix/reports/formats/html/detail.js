// Everything that is known of the selected result.

const MEASURES = { relative: "Relative error", absolute: "Absolute error", share: "Share that differs" };

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return html("dl", {}, known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

function command(purpose, ...words) {
  const line = html("pre", { class: "command" }, words.filter(Boolean).join(" "));
  return html("div", { class: "step" }, html("h4", {}, purpose), copyable(line));
}

function differencePanel(difference, testCase) {
  const numbers = facts([
    ["Output", `${difference.output} ${run.pictures[difference.picture]?.tensor ?? ""}`],
    ["Data set", testCase.dataSets.length > 1 && testCase.dataSets[difference.dataSet]],
    ["Differs", difference.got ? `${grouped(difference.count)} of ${counted(difference.total, "value")}` : difference.detail],
    ["At", difference.got && `[${difference.index.join(", ")}]`],
    ["Got", difference.got],
    ["Golden", difference.want],
    [MEASURES[difference.measure], difference.error],
    ["Rounding noise", difference.noise],
    ["Absolute error, at most", difference.atol],
    ["Pattern", difference.look],
  ]);
  return html("div", { class: "difference" }, numbers, charts(difference));
}

function provenance(result, testCase) {
  const pairs = [
    ["golden", testCase.golden],
    ["notes", testCase.notes],
    ["operators", testCase.operator],
    ["model digest", testCase.digest],
    ["reason", result.reason],
    ...result.ran,
    ["packages", result.packages.join(" ")],
  ];
  const open = byId("provenance")?.open ? { open: "" } : {};
  return html("details", { id: "provenance", ...open }, html("summary", {}, "Provenance"), facts(pairs));
}

function closeness(result) {
  if (result.mark.sign.startsWith("✓")) return "Identical to the golden, bit for bit.";
  return result.largest ? `The largest relative error is ${result.largest}.` : "";
}

/** In a qualification, what the baseline made of the same case, with a link to that result. */
function baselineLine(row, column) {
  const { baseline } = cells[column];
  const result = baseline !== null && resultAt(row, baseline);
  if (!result) return null;
  const link = html("a", { class: "link", href: addressOf(row, baseline) }, cells[baseline].name);
  return html("p", { class: "baseline" }, "On the baseline, ", link, `: ${result.mark.label}.`);
}

function describe(result, row, column) {
  const testCase = cases[row];
  const on = `--on ${cells[column].quoted}`;
  const words = [result.remark, closeness(result), result.detail].filter(Boolean).join(" ");
  const purpose = "To find the cause, type this where the run was started";
  return [
    words && html("p", {}, words),
    baselineLine(row, column),
    result.explainFlags !== null && command(purpose, testCase.explainCommand, on, result.explainFlags),
    ...result.differences.map((difference) => differencePanel(difference, testCase)),
    result.log && html("h4", {}, "The runtime's log"),
    result.log && html("pre", { class: "log", tabindex: 0 }, result.log),
    command("To run it again", testCase.runCommand, on, run.rerun),
    provenance(result, testCase),
  ];
}

function showDetail(row, column) {
  const cell = cells[column];
  const result = resultAt(row, column);
  const label = result?.mark.label ?? "not part of this run";
  const remarks = cell.remarks.filter((remark) => !label.includes(remark));
  const aside = html("span", { class: "aside" }, [label, ...remarks].join(", "));
  const names = [html("span", {}, cases[row].name), html("code", {}, cell.name)];
  const title = html("h3", {}, result && badge(result.mark), names, aside);
  const link = html("a", { class: "link permalink", href: addressOf(row, column) }, "Link to this result");
  const parts = [html("div", { class: "heading" }, title, link)];
  if (result) parts.push(...describe(result, row, column));
  byId("detail").replaceChildren(...parts.filter(Boolean));
}
