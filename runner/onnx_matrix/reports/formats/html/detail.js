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

function difference(found, subject) {
  const numbers = facts([
    ["Output", `${found.output} ${run.pictures[found.picture]?.tensor ?? ""}`],
    ["Data set", subject.dataSets.length > 1 && subject.dataSets[found.dataSet]],
    ["Differs", found.got ? `${grouped(found.count)} of ${counted(found.total, "value")}` : found.detail],
    ["At", found.got && `[${found.index.join(", ")}]`],
    ["Got", found.got],
    ["Golden", found.want],
    [MEASURES[found.measure], found.error],
    ["Rounding noise", found.noise],
    ["Passes with atol", found.atol],
    ["Pattern", found.look],
  ]);
  return html("div", { class: "difference" }, numbers, charts(found));
}

function provenance(result, subject) {
  const pairs = [
    ["golden", subject.golden],
    ["notes", subject.notes],
    ["operators", subject.operator],
    ["model digest", subject.digest],
    ["reason", result.reason],
    ...result.ran,
    ["packages", result.packages.join(" ")],
  ];
  const open = byId("provenance")?.open ? { open: "" } : {};
  return html("details", { id: "provenance", ...open }, html("summary", {}, "Provenance"), facts(pairs));
}

function describe(result, subject, cell) {
  const passed = result.largest ? `The largest relative error is ${result.largest}.` : "";
  const identical = result.mark.sign.startsWith("✓") ? "Identical to the golden, bit for bit." : passed;
  return [
    html("p", {}, [result.remark, identical, result.detail].filter(Boolean).join(" ")),
    ...result.differences.map((found) => difference(found, subject)),
    result.log && html("h4", {}, "The runtime's log"),
    result.log && html("pre", { class: "log", tabindex: 0 }, result.log),
    command(`${subject.command} --on ${quoted(cell.name)} --fresh`),
    provenance(result, subject),
  ];
}

function showDetail(row, column) {
  const [subject, cell] = [cases[row], cells[column]];
  const result = resultAt(row, column);
  const status = html("span", { class: "aside" }, result?.mark.label ?? "not part of this run");
  const names = [html("span", {}, subject.name), html("code", {}, cell.name)];
  const parts = [html("h3", {}, result && badge(result.mark), names, status)];
  if (result) parts.push(...describe(result, subject, cell));
  byId("detail").replaceChildren(...parts.filter(Boolean));
}
