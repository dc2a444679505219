// The page's address names the selected result, as in report.html#case=encoder&cell=ort%401.20.1.

const addressOf = (row, column) => `#${new URLSearchParams({ case: cases[row].name, cell: cells[column].name })}`;

function rememberSelection() {
  if (isEmpty()) return;
  byId("no-such-result").hidden = true;
  history.replaceState(null, "", addressOf(...selection()));
}

/** Selects the result that the address names, if it names one. */
function followAddress() {
  const named = new URLSearchParams(location.hash.slice(1));
  if (!named.has("case")) return;
  const row = cases.findIndex(({ name }) => name === named.get("case"));
  const column = cells.findIndex(({ name }) => name === named.get("cell"));
  const isKnown = row >= 0 && column >= 0;
  byId("no-such-result").hidden = isKnown;
  if (!isKnown) {
    byId("results").scrollIntoView();
    return;
  }
  resetFilters();
  select(row, column);
  grid.scrollIntoView();
  grid.focus({ preventScroll: true });
}

function watchAddress() {
  addEventListener("hashchange", followAddress);
  addEventListener("click", ({ target }) => {
    // A link to the present address changes nothing, so the browser reports nothing.
    if (target.closest("a")?.href === location.href) followAddress();
  });
  followAddress();
}
