// The histogram of a tensor's errors, and the maps of where they lie.

const compact = new Intl.NumberFormat("en", { notation: "compact" });
const figure = (caption, ...content) => html("figure", {}, html("figcaption", {}, caption), ...content);
const key = (kind, words) => html("span", { class: `key ${kind}` }, words);
const sized = (width, height) => ({ width, height, viewBox: `0 0 ${width} ${height}` });
const label = (x, y, words, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, `${words}`);

/** The largest errors are on top. Lengths are logarithmic, so that one bad value shows beside a million good ones. */
function histogram({ bars, measure, rule }) {
  const left = 56;
  const longest = 180;
  const step = 16;
  const most = Math.max(...bars.flatMap((bar) => [bar.within, bar.beyond]));
  const barAt = (y, kind, count) => {
    const width = (longest * Math.log1p(count)) / Math.log1p(most);
    const title = svg("title", {}, `${grouped(count)} ${kind} the tolerance`);
    return [
      svg("rect", { class: kind, x: left, y: y + 2, width, height: step - 4, rx: 2 }, title),
      label(left + width + 4, y + 12, compact.format(count), "start"),
    ];
  };
  const marks = [];
  let y = 0;
  for (const bar of bars.toReversed()) {
    const kinds = ["beyond", "within"].filter((kind) => bar[kind]);
    // A power of ten that the limit falls in has a row for each side of it. An empty one keeps its row.
    for (const kind of kinds.length ? kinds : [null]) {
      marks.push(label(left - 6, y + 12, bar.label, "end"));
      if (kind) marks.push(...barAt(y, kind, bar[kind]));
      y += step;
    }
  }
  const spoken = bars.map((bar) => `${bar.label}: ${bar.within} within, ${bar.beyond} beyond`).join("; ");
  const axis = svg("path", { class: "axis", d: `M${left - 0.5} 0V${y}` });
  return figure(
    `Values by ${measure} error, in powers of ten`,
    svg("svg", { class: "histogram", role: "img", "aria-label": spoken, ...sized(left + longest + 40, y) }, marks, axis),
    html("p", { class: "aside" }, key("within", "within"), key("beyond", `beyond ${rule}`)),
  );
}

function errorMap({ axes, edges, beyond }, shape, worst) {
  const plane = axes.length === 2;
  const [rows, columns] = plane ? edges : [[0, 1], edges[0]];
  const high = rows.length - 1;
  const wide = columns.length - 1;
  const side = Math.max(6, Math.min(32, Math.floor(400 / wide), plane ? Math.floor(130 / high) : 32));
  const breadth = wide < 4 ? Math.max(side, 24) : side;
  const height = high < 4 ? Math.max(side, 16) : side;
  const depth = shape.reduce((product, length, axis) => product * (axes.includes(axis) ? 1 : length), 1);
  const left = plane ? 10 + 7 * `${rows[high] - 1}`.length : 1;
  const span = (ends, at) => (ends[at + 1] - ends[at] > 1 ? `${ends[at]}:${ends[at + 1]}` : `${ends[at]}`);
  const holds = (ends, at, axis) => ends[at] <= worst[axis] && worst[axis] < ends[at + 1];
  const bins = beyond.map((count, place) => {
    const [row, column] = [Math.floor(place / wide), place % wide];
    return { count, row, column, size: depth * (rows[row + 1] - rows[row]) * (columns[column + 1] - columns[column]) };
  });
  const densest = Math.max(...bins.map(({ count, size }) => count / size));
  const squares = bins.flatMap(({ count, row, column, size }) => {
    const box = { x: left + column * breadth, y: row * height, width: breadth - 1, height: height - 1 };
    if (!count) return [svg("rect", { ...box, class: "clear" })];
    const where = shape.map((_, axis) => {
      if (axis === axes.at(-1)) return span(columns, column);
      return axis === axes[0] ? span(rows, row) : ":";
    });
    const title = svg("title", {}, `[${where.join(", ")}]: ${grouped(count)} of ${grouped(size)} beyond`);
    const square = svg("rect", { ...box, class: "beyond", opacity: 0.4 + (0.6 * count) / size / densest }, title);
    const isWorst = holds(columns, column, axes.at(-1)) && (!plane || holds(rows, row, axes[0]));
    const spot = { cx: box.x + box.width / 2, cy: box.y + box.height / 2, r: Math.max(2, side / 7) };
    return [square, isWorst && svg("circle", spot)];
  });
  const ticks = [
    label(left, high * height + 12, 0, "start"),
    label(left + wide * breadth, high * height + 12, columns[wide] - 1, "end"),
    plane && label(left - 5, 10, 0, "end"),
    plane && label(left - 5, high * height - 2, rows[high] - 1, "end"),
  ];
  const caption = plane ? `Where: axis ${axes[0]} down, axis ${axes[1]} across` : `Along axis ${axes[0]}`;
  const spoken = `${caption}: errors in ${beyond.filter(Boolean).length} of ${beyond.length} regions`;
  const size = sized(left + wide * breadth + 2, high * height + 16);
  return figure(caption, svg("svg", { class: "map", role: "img", "aria-label": spoken, ...size }, squares, ticks));
}

function charts({ picture: number, index }) {
  if (number === null) return null;
  if (typeof number === "string") return html("p", { class: "aside" }, number);
  const picture = run.pictures[number];
  const maps = picture.maps.map((map) => errorMap(map, picture.shape, index));
  const legend = html("p", { class: "aside" }, "Stronger red: more values beyond the tolerance. Dot: the value quoted.");
  return [histogram(picture), maps.length > 0 && html("div", { class: "maps" }, maps, legend)];
}
