// The reader's corrections. They start as those that this list was made with, so a saved file holds the earlier ones
// too. data/corrections.py reads the file.

const STORAGE_KEY = `gfuse triage ${DATA.key}`;
const decisionKey = (patient, photographs) => JSON.stringify([patient, [...photographs].sort()]);
const corrections = { outlines: new Map(), decisions: new Map(), isSaved: true };

function addCorrections(file) {
  const outlines = file.outlines.map((entry) => [entry.sha256, { ...entry, disc: rounded(entry.disc), cup: rounded(entry.cup) }]);
  const decisions = file.decisions.map((entry) => [decisionKey(entry.patient, entry.photographs), entry]);
  for (const [key, entry] of outlines) corrections.outlines.set(key, entry);
  for (const [key, entry] of decisions) corrections.decisions.set(key, entry);
}

const correctionsFile = () => ({
  format: DATA.corrections.format,
  outlines: [...corrections.outlines.values()],
  decisions: [...corrections.decisions.values()],
});

const shapeText = (entry) => (entry ? JSON.stringify([entry.disc, entry.cup]) : "");
addCorrections(DATA.corrections);
const outlinesOfRun = new Map(corrections.outlines);

// The browser keeps a copy, so that closing the page loses nothing. Where it refuses, the file is the only copy.
function restoreCorrections() {
  let kept = null;
  try {
    kept = JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {}
  if (!kept) return;
  Object.assign(corrections, { outlines: new Map(), decisions: new Map(), isSaved: kept.isSaved });
  addCorrections(kept);
}

function keepCorrections(isSaved = false) {
  corrections.isSaved = isSaved;
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...correctionsFile(), isSaved }));
  } catch {}
  redrawLive();
}

function saveCorrections() {
  const file = new Blob([JSON.stringify(correctionsFile())], { type: "application/json" });
  html("a", { href: URL.createObjectURL(file), download: "corrections.json" }).click();
  keepCorrections(true);
}

async function openCorrections(file) {
  try {
    const content = JSON.parse(await file.text());
    const isKnown = (entry) => DATA.decisions.includes(entry.decision);
    if (content.format !== DATA.corrections.format || !content.decisions.every(isKnown)) throw new TypeError();
    addCorrections(content);
  } catch {
    alert(`${file.name} is not a file of corrections that this page saved.`);
    return;
  }
  keepCorrections();
}

const correctionOf = (photograph) => photograph.file && corrections.outlines.get(photograph.file.sha256);
const outlinesOf = (photograph) => correctionOf(photograph) ?? photograph.outlines;

// Whether an outline of this patient was changed after the list was made.
const hasNewOutlines = (row) =>
  row.photographs.some((digest) => shapeText(corrections.outlines.get(digest)) !== shapeText(outlinesOfRun.get(digest)));

// Without `outlines`, the correction is removed.
function setOutlines(photograph, outlines) {
  const { file, image, eye } = photograph;
  if (!outlines) corrections.outlines.delete(file.sha256);
  else corrections.outlines.set(file.sha256, { ...file, image, eye, disc: rounded(outlines.disc), cup: rounded(outlines.cup) });
}

const overrulingOf = (row) => corrections.decisions.get((row.key ??= decisionKey(row.name, row.photographs)));
const decisionOf = (row) => overrulingOf(row)?.decision ?? row.decision;

// Without `decision`, the model's holds again.
function overrule(row, decision, note = overrulingOf(row)?.note ?? "") {
  const key = decisionKey(row.name, row.photographs);
  if (decision) corrections.decisions.set(key, { patient: row.name, decision, note, photographs: row.photographs });
  else corrections.decisions.delete(key);
  keepCorrections();
}
