// The list of patients. Only the rows near the top are in the document, until the reader scrolls or prints.

const ROWS_AT_ONCE = 60;
const FILTERS = {
  All: () => true,
  ...Object.fromEntries(DATA.decisions.map((each) => [capitalised(each), (row) => decisionOf(row) === each])),
  "No referral, but look again": (row) => decisionOf(row) === DATA.decisions.at(-1) && Boolean(row.cautions),
  "Corrected or overruled": (row) => Boolean(overrulingOf(row)) || row.photographs.some((each) => corrections.outlines.has(each)),
};
const collator = new Intl.Collator(undefined, { numeric: true });
const byUrgency = (a, b) =>
  DATA.decisions.indexOf(decisionOf(a)) - DATA.decisions.indexOf(decisionOf(b)) || b.urgency[0] - a.urgency[0] || b.urgency[1] - a.urgency[1];

// `first` is the direction of the first click: 1 ascending, -1 descending.
const COLUMNS = [
  { title: "Patient", value: (row) => row.name, first: 1, cell: (row) => html("a", { href: `#patient/${row.id}` }, html("bdi", {}, row.name)) },
  { title: "Decision", value: (row) => row.rank, first: 1, cell: decisionCell },
  { title: `Probability of ${DATA.model.disease}`, value: (row) => row.probability, first: -1, cell: probabilityCell },
  ...["Right", "Left"].map((side, place) => ({
    title: `${side} CDR`,
    value: (row) => row.eyes[place]?.cdr ?? null,
    first: -1,
    cell: (row, hasPictures) => eyeCell(row.eyes[place], hasPictures),
  })),
  {
    title: "Asymmetry",
    value: (row) => row.asymmetry,
    first: -1,
    cell: (row) => html("span", { class: row.asymmetry >= DATA.asymmetryFrom && "caution" }, ratioText(row.asymmetry)),
  },
  ...(DATA.patients.some((row) => row.date) ? [{ title: "Latest visit", value: (row) => row.date, first: -1, cell: (row) => row.date ?? "–" }] : []),
  { title: "Reason", cell: reasonCell },
];
const listState = { filter: "All", search: "", column: COLUMNS[1], direction: 1, rows: [], length: ROWS_AT_ONCE, scroll: 0 };

function decisionCell(row) {
  return [badge(decisionOf(row)), overrulingOf(row) && html("small", {}, `by the reader; model: ${row.decision}`)];
}

function probabilityCell(row) {
  return row.percent ? [row.percent, row.decision === "ungradable" && html("small", {}, "graded eye only")] : "–";
}

function eyeCell(eye, hasPictures) {
  if (!eye) return html("small", {}, "no photograph");
  const thumbnail = hasPictures && eye.picture && html("img", { loading: "lazy", src: eye.picture, alt: "" });
  return html("span", { class: "thumbnail" }, thumbnail, html("span", {}, ratioText(eye.cdr), !eye.side && html("small", {}, "side unknown")));
}

function reasonCell(row) {
  const note = overrulingOf(row)?.note;
  return [
    note && html("b", {}, `Reader: ${note}. `),
    `${row.grounds} `,
    html("span", { class: "caution" }, row.cautions),
    ` ${row.gaps}`,
    hasNewOutlines(row) && html("small", { class: "stale" }, "These numbers are from before the outline was corrected."),
  ];
}

function chooseRows() {
  const { filter, search, column, direction } = listState;
  const ranked = [...DATA.patients].sort(byUrgency);
  ranked.forEach((row, index) => (row.rank = index + 1));
  const textOf = (row) => (row.text ??= [row.name, row.date, row.grounds, row.cautions, row.gaps, ...row.columns.map(([, text]) => text)].join("\n").toLowerCase());
  const wanted = search.trim().toLowerCase();
  const rows = ranked.filter((row) => FILTERS[filter](row) && (!wanted || textOf(row).includes(wanted)));
  const compare = (a, b) => {
    if (a === null || b === null) return (a === null) - (b === null); // empty cells stay last
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
  const isNamed = (row) => row.name.toLowerCase() === wanted; // the id 12 is also part of many other rows
  listState.rows = rows.sort((a, b) => isNamed(b) - isNamed(a) || compare(column.value(a), column.value(b)));
}

function listRow(row, hasPictures) {
  const open = (event) => event.target.closest("a") || getSelection().toString() || (location.hash = `patient/${row.id}`);
  return html("tr", { onclick: open }, html("td", {}, row.rank), COLUMNS.map((column) => html("td", {}, column.cell(row, hasPictures))));
}

function patientList() {
  const [filters, head, body, count] = [html("span", { class: "buttons" }), html("tr"), html("tbody"), html("p", { class: "aside", role: "status" })];
  const more = button("Show more", () => extend(ROWS_AT_ONCE), { class: "screen" });
  function extend(by) {
    body.append(...listState.rows.slice(body.rows.length, body.rows.length + by).map((row) => listRow(row, true)));
    listState.length = Math.max(body.rows.length, ROWS_AT_ONCE);
    more.hidden = body.rows.length >= listState.rows.length;
  }
  const set = (changes) => (Object.assign(listState, changes, { length: ROWS_AT_ONCE }), draw());
  const heading = (column) => {
    const isSorted = column === listState.column;
    const sort = () => set({ column, direction: isSorted ? -listState.direction : column.first });
    return html("th", { "aria-sort": isSorted && (listState.direction > 0 ? "ascending" : "descending") }, column.value ? button(column.title, sort) : column.title);
  };
  function draw() {
    chooseRows();
    const chip = ([name, keeps]) =>
      button([name, " ", html("b", {}, DATA.patients.filter(keeps).length.toLocaleString("en"))], () => set({ filter: name }), { "aria-pressed": String(name === listState.filter) });
    show(filters, Object.entries(FILTERS).map(chip));
    show(head, html("th", {}, "#"), COLUMNS.map(heading));
    const chosen = [listState.filter !== "All" && listState.filter, listState.search && `“${listState.search}”`].filter(Boolean).join(", ");
    show(count, `${listState.rows.length.toLocaleString("en")} of ${counted(DATA.patients.length, "patient")}${chosen && ` (${chosen})`}. The worse eye decides.`);
    show(body);
    extend(listState.length);
  }
  const search = html("input", { type: "search", placeholder: "Search id, reason, columns", "aria-label": "Search", value: listState.search, oninput: () => set({ search: search.value }) });
  new IntersectionObserver((seen) => seen.at(-1).isIntersecting && extend(ROWS_AT_ONCE), { rootMargin: "600px" }).observe(more);
  window.onbeforeprint = () => body.isConnected && show(body, listState.rows.map((row) => listRow(row, false)));
  window.onafterprint = () => body.isConnected && draw();
  draw();
  return html(
    "section",
    { class: "list" },
    html("h1", {}, "Referral list"),
    html("div", { class: "filters screen" }, filters, search),
    count,
    html("table", {}, html("thead", {}, head), body),
    more,
    html("footer", {}, html("p", {}, DATA.model.assumption), madeBy()),
  );
}
