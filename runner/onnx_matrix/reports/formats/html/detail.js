// Everything that is known of the selected result.

const MEASURES = { relative: "Relative error", absolute: "Absolute error", share: "Share that differs" };

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return html("dl", {}, known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

function command(line) {
  const words = html("pre", { class: "command" }, line);
  const button = html("button", { class: "copy" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(words);
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // a page that is not served over HTTPS may have no clipboard
    }
  });
  return html("div", { class: "copyable" }, words, button);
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

function describe(result, testCase, cell) {
  return [
    html("p", {}, [result.remark, closeness(result), result.detail].filter(Boolean).join(" ")),
    ...result.differences.map((difference) => differencePanel(difference, testCase)),
    result.log && html("h4", {}, "The runtime's log"),
    result.log && html("pre", { class: "log", tabindex: 0 }, result.log),
    command(`${testCase.command} --on ${quoted(cell.name)} --fresh`),
    provenance(result, testCase),
  ];
}

function showDetail(row, column) {
  const testCase = cases[row];
  const cell = cells[column];
  const result = resultAt(row, column);
  const status = html("span", { class: "aside" }, result?.mark.label ?? "not part of this run");
  const names = [html("span", {}, testCase.name), html("code", {}, cell.name)];
  const parts = [html("h3", {}, result && badge(result.mark), names, status)];
  if (result) parts.push(...describe(result, testCase, cell));
  byId("detail").replaceChildren(...parts.filter(Boolean));
}
