// What the address shows: the list, #patient/ID, or #pages, which holds the listed patients' pages for printing.

const MOST_PAGES = 200;
const PAPER_HEIGHT = 940; // px within the margins of US Letter, which is shorter than A4, less some slack
const LEAST_ZOOM = 0.62;
const main = document.querySelector("main");
const rowsById = new Map(DATA.patients.map((row) => [String(row.id), row]));
let neighbours = {}; // the addresses that the arrow keys lead to

const link = (text, href) => html("a", { class: "button", href, "aria-disabled": !href && "true" }, text);

function showBar(...navigation) {
  const chooser = html("input", { type: "file", accept: ".json", hidden: "", onchange: () => openCorrections(chooser.files[0]).then(route) });
  const status = live("span", { class: "aside", role: "status" }, () => {
    const { outlines, decisions, isSaved } = corrections;
    if (isSaved && !outlines.size && !decisions.size) return null;
    const state = isSaved ? ["saved; run again with ", html("code", {}, "--corrections FILE")] : html("b", { class: "caution" }, "not saved");
    return [`${counted(outlines.size, "outline")}, ${counted(decisions.size, "decision")}: `, state];
  });
  show(
    document.getElementById("bar"),
    html("nav", { class: "buttons" }, navigation),
    html("span", { class: "buttons" }, status, chooser, button("Open corrections", () => chooser.click()), button("Save corrections", saveCorrections, { class: "primary" })),
  );
}

async function route() {
  const address = location.hash;
  const row = rowsById.get(address.replace("#patient/", ""));
  const [back, printing] = [link("List", "#"), button("Print", () => print())];
  if (main.querySelector(".list")) listState.scroll = scrollY;
  document.querySelector("dialog")?.remove();
  neighbours = {};
  if (!row && address !== "#pages") {
    document.title = "Referral list";
    showBar(button("Print the list", () => print()), link("Pages of the listed patients", "#pages"));
    show(main, patientList());
    scrollTo(0, listState.scroll);
    return;
  }
  const rows = row ? [row] : listState.rows.slice(0, MOST_PAGES);
  const details = await Promise.all(rows.map(loadPatient));
  if (address !== location.hash) return;
  const total = listState.rows.length;
  if (row) {
    const place = listState.rows.indexOf(row);
    const addressOf = (other) => place >= 0 && other && `#patient/${other.id}`;
    neighbours = { ArrowLeft: addressOf(listState.rows[place - 1]), ArrowRight: addressOf(listState.rows[place + 1]) };
    const position = place >= 0 && html("span", { class: "aside" }, `${place + 1} of ${total}`);
    showBar(back, link("← Previous", neighbours.ArrowLeft), link("Next →", neighbours.ArrowRight), printing, position);
  } else {
    showBar(back, printing, total > MOST_PAGES ? html("b", { class: "caution" }, `Only the first ${MOST_PAGES} of ${total}: filter the list.`) : counted(total, "patient"));
  }
  document.title = row ? `${row.name}: referral page` : "Referral pages";
  show(main, rows.map((each, index) => patientSheet(each, details[index])));
  scrollTo(0, 0);
}

// Lay the pages out as on paper, and shrink any that would run over one sheet.
function fitToPaper(isPrinting) {
  document.documentElement.classList.toggle("paper", isPrinting);
  const sheets = [...document.querySelectorAll(".sheet")];
  for (const sheet of sheets) sheet.style.zoom = "";
  if (!isPrinting) return;
  const zooms = sheets.map((sheet) => Math.max(Math.min(PAPER_HEIGHT / sheet.offsetHeight, 1), LEAST_ZOOM));
  sheets.forEach((sheet, index) => (sheet.style.zoom = zooms[index]));
}

addEventListener("beforeprint", () => fitToPaper(true));
addEventListener("afterprint", () => fitToPaper(false));
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const isFree = !event.target.closest("input") && !document.querySelector("dialog") && !event.altKey && !event.metaKey;
  if (isFree && neighbours[event.key]) location.hash = neighbours[event.key];
});
addEventListener("storage", (event) => event.key === STORAGE_KEY && (restoreCorrections(), redrawLive())); // another tab
addEventListener("beforeunload", (event) => corrections.isSaved || event.preventDefault());
history.scrollRestoration = "manual";
restoreCorrections();
chooseRows();
route();
