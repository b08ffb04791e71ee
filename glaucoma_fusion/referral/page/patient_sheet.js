// One patient's page.

const ORIGINS = {
  measured: "",
  given: ", from the given masks",
  corrected: ", outline corrected by the reader",
  removed: ", from the removed correction until the next run",
};
const loadedPatients = new Map();
const receivePatient = (id, details) => loadedPatients.set(id, details); // called by each patient's script

function loadPatient(row) {
  return new Promise((resolve) => {
    const done = () => resolve(loadedPatients.get(row.id));
    if (loadedPatients.has(row.id)) done();
    else document.head.append(html("script", { src: row.script, onload: done, onerror: done }));
  });
}

const eyeTitle = (side) => ({ right: "Right eye (OD)", left: "Left eye (OS)" })[side] ?? "Eye of unknown side";
const shownOf = (visit) => visit.photographs.find(correctionOf) ?? visit.photographs[0];

// Corrected outlines go before the model's, as in the run.
function cdrOfVisit(visit) {
  const corrected = visit.photographs.filter(correctionOf);
  return corrected.length ? twoDecimals(mean(corrected.map((each) => verticalCdr(correctionOf(each), each.size)))) : visit.cdr;
}

function patientSheet(row, details) {
  const sheet = html("article", { class: "sheet" });
  if (!details) return fill(sheet, {}, html("p", {}, `${row.script} is missing. Keep index.html in its folder.`));
  const draw = () => {
    const edit = (photograph, choices) => openEditor(photograph, eyeTitle(photograph.eye), draw, choices);
    const unknown = details.eyes.filter((eye) => !eye.side);
    const places = ["right", "left"].map((side) => details.eyes.find((eye) => eye.side === side) ?? unknown.shift() ?? side);
    const isSideKnown = details.eyes.every((eye) => eye.side);
    const absent = (side) =>
      html(
        "section",
        { class: "eye absent" },
        html("h2", {}, isSideKnown ? eyeTitle(side) : "Fellow eye"),
        html("p", {}, details.standsAlone ? "No patient id, so no photograph is known." : "No photograph. Not assessed."),
      );
    show(
      sheet,
      sheetHeading(row, details),
      decisionBox(row),
      html("div", { class: "eyes" }, [...places, ...unknown].map((eye) => (eye.visits ? eyePanel(eye, edit) : absent(eye)))),
      live("p", { class: "asymmetry" }, () => asymmetryLine(details)),
      live("div", {}, () => hasNewOutlines(row) && staleNote()),
      html("div", { class: "eyes history" }, places.map((eye) => html("div", {}, eye.visits && eyeHistory(eye, edit)))),
      details.setAside.length > 0 && strip("Earlier photographs of unknown side", details.setAside, edit, (each) => each.date),
      sheetFooter(),
    );
  };
  draw();
  return sheet;
}

// It stands below the pictures: above them, it would push an outline from under the pointer that drags it.
const staleNote = () =>
  html(
    "p",
    { class: "stale" },
    html("b", {}, "The model's decision, its reason and the probabilities are from before this correction. "),
    "The CDR, the rim and the asymmetry follow it. ",
    DATA.model.effect_of_correction,
  );

function sheetHeading(row, details) {
  const facts = [row.date ? ["photographed", row.date] : ["date", "unknown"], ["id read from", details.guessedFrom], ...row.columns].filter(([, text]) => text);
  return html(
    "header",
    {},
    html("h1", {}, html("bdi", {}, row.name)),
    html("p", { class: "facts" }, facts.map(([name, text]) => html("span", {}, html("i", {}, name), " ", html("bdi", {}, text)))),
  );
}

function decisionBox(row) {
  const words = live("div", { class: "verdict" }, () => {
    const overruling = overrulingOf(row);
    return [
      badge(decisionOf(row)),
      html(
        "div",
        {},
        overruling &&
          html("p", {}, html("b", {}, "Decided by the reader", overruling.note ? `: ${overruling.note}` : "", ". "), `The model's decision was ${row.decision}.`),
        html("p", { class: "grounds" }, row.grounds),
        row.cautions && html("p", { class: "caution" }, row.cautions),
        row.gaps && html("p", {}, row.gaps),
      ),
    ];
  });
  const note = html("input", {
    type: "text",
    placeholder: "Your reason",
    "aria-label": "Your reason",
    oninput: () => overrule(row, decisionOf(row), note.value),
  });
  const choices = live("span", { class: "buttons" }, () => {
    note.hidden = !overrulingOf(row);
    if (document.activeElement !== note) note.value = overrulingOf(row)?.note ?? "";
    // The buttons keep their places, so that a double click cannot land on another decision.
    return DATA.decisions.map((each) =>
      button(capitalised(each), () => overrule(row, each === row.decision ? null : each), { "aria-pressed": String(each === decisionOf(row)) }),
    );
  });
  const age = live("span", { class: "caution" }, () => hasNewOutlines(row) && "The model's words are from before your correction");
  return html("section", { class: "decision" }, words, html("p", { class: "overrule screen" }, "Overrule:", choices, note, age));
}

function eyePanel(eye, edit) {
  const visit = eye.visits[eye.deciding];
  const shown = shownOf(visit);
  return html(
    "section",
    { class: "eye", "data-side": eye.side },
    html("h2", {}, eyeTitle(eye.side), html("small", {}, [visit.date, shown.sideIsInferred && "side judged from the picture"].filter(Boolean).join(", "))),
    html(
      "p",
      { class: `finding ${visit.isDiseased ? "diseased" : visit.finding ? "" : "ungraded"}` },
      html("b", {}, capitalised(visit.finding ?? "ungradable")),
      visit.finding ? capitalised(visit.evidence) : capitalised(shown.fault),
    ),
    outlinesOf(shown) ? discPictures(shown, edit) : fieldPicture(shown, edit),
    live("dl", {}, () => eyeFacts(visit, shown).map(([name, ...value]) => [html("dt", {}, name), html("dd", {}, value)])),
  );
}

function eyeHistory(eye, edit) {
  const visit = eye.visits[eye.deciding];
  const others = visit.photographs.filter((each) => each !== shownOf(visit));
  const about = (each) =>
    each.fault ? "ungradable" : [each.percent, !each.isCombined && ", unused", html("br"), `CDR ${ratioText(cdrOfPhotograph(each))}`];
  return [others.length > 0 && strip("Other photographs of this visit", others, edit, about), eye.visits.length > 1 && visitsPart(eye, edit)];
}

const figure = (content, ...caption) => html("figure", {}, content, html("figcaption", {}, caption));

// Clock hours mean nothing in a photograph that is not upright.
const hasRim = (photograph) => outlinesOf(photograph) && !photograph.isTurned && (!photograph.fault || correctionOf(photograph));

function discPictures(photograph, edit) {
  const square = squareOf(photograph);
  const key = (kind, text) => html("span", { class: `key ${kind}` }, text);
  return html(
    "div",
    { class: "pictures" },
    figure(picture(photograph, square), "Colour", button("Enlarge", () => edit(photograph, { hidesOutlines: true }), { class: "link screen" })),
    figure(
      outlinedPicture(photograph),
      key("disc", "disc"),
      key("cup", "cup"),
      button("Correct", () => edit(photograph), { class: "link screen" }),
    ),
    figure(picture(photograph, square, "red-free"), "Red-free"),
    live("div", {}, () =>
      hasRim(photograph)
        ? figure(rimClock(outlinesOf(photograph), photograph.eye), "Rim width", key("healthy", "healthy"), key("thin", "thin"))
        : figure(picture(photograph), "Whole photograph"),
    ),
  );
}

function fieldPicture(photograph, edit) {
  if (!photograph.size) return html("div");
  const outline = photograph.canBeOutlined && button("Outline the disc yourself", () => edit(photograph), { class: "link screen" });
  return html("div", { class: "field" }, figure(picture(photograph), "Whole photograph", outline));
}

function eyeFacts(visit, shown) {
  const cdr = cdrOfVisit(visit);
  const facts = [];
  if (cdr !== null) {
    const cupping = `${DATA.cupping[Math.round(100 * cdr)]} cup`;
    const source = correctionOf(shown) ? "corrected" : shown.outlinedBy.replace("corrected", "removed");
    const error = source === "measured" && DATA.model.fits_reference ? ` ± ${DATA.reference.cdr_error.toFixed(2)}` : "";
    const origin = ORIGINS[source];
    facts.push(["Vertical CDR", html("b", { class: "cdr" }, ratioText(cdr)), `${error}, ${cupping}${origin}`]);
  }
  if (hasRim(shown)) {
    const thin = thinHours(outlinesOf(shown), shown.eye);
    const where = thin.length === SECTORS ? "all round" : `at ${hoursText(thin)} o'clock`;
    facts.push(["Rim", thin.length ? html("span", { class: "caution" }, `Thinner than in 95% of healthy eyes ${where}`) : "Not thin at any hour"]);
  }
  facts.push(["Quality", html("b", { "data-quality": shown.quality }, capitalised(shown.quality)), shown.remarks.length > 0 && `: ${shown.remarks.join("; ")}`]);
  if (shown.warnings.length) facts.push(["Model's flags", capitalised(shown.warnings.join("; "))]);
  const combined = visit.photographs.filter((each) => each.isCombined).length;
  if (combined > 1) facts.push(["Combined", `The mean of ${combined} photographs. The one shown has a CDR of ${ratioText(cdrOfPhotograph(shown))}`]);
  facts.push(["File", html("bdi", {}, shown.image)]);
  return facts;
}

function strip(title, photographs, edit, caption) {
  const thumbnail = (each) =>
    each.size
      ? button(picture(each, outlinesOf(each) && squareOf(each)), () => edit(each), { title: each.image })
      : html("div", { class: "unread", title: each.image }, each.fault);
  return html("div", { class: "strip" }, title && html("h3", {}, title), photographs.map((each, index) => figure(thumbnail(each), caption(each, index))));
}

function visitsPart(eye, edit) {
  const course = live("div", {}, () => {
    const measured = eye.visits.filter((visit) => cdrOfVisit(visit) !== null);
    if (measured.length < 2) return html("p", {}, "Fewer than two visits have a CDR.");
    const [first, last] = [measured[0], measured.at(-1)];
    const change = twoDecimals(cdrOfVisit(last) - cdrOfVisit(first));
    const noise = DATA.reference.cdr_noise;
    const isByModel = [first, last].map(shownOf).every((each) => each.outlinedBy === "measured" && !correctionOf(each));
    const band = `the measurement's own noise of ${noise.toFixed(2)} (grey)`;
    const judged = Math.abs(change) > noise ? `more than ${band}, though a new photograph adds noise too` : `within ${band}`;
    return [
      html(
        "p",
        {},
        html("b", {}, change ? `CDR ${change > 0 ? "up" : "down"} by ${Math.abs(change).toFixed(2)}` : "CDR unchanged"),
        ` since ${first.date}: ${judged}.`,
        !isByModel && " Not all outlines are the model's, which may itself explain a change.",
      ),
      cdrChart(measured.map((visit) => [visit.date, cdrOfVisit(visit)])),
    ];
  });
  const about = (_, index) => {
    const visit = eye.visits[index];
    return [visit.date, html("br"), cdrOfVisit(visit) === null ? "ungradable" : `CDR ${ratioText(cdrOfVisit(visit))}`];
  };
  return html("div", { class: "visits" }, html("h3", {}, "Over visits"), course, strip(null, eye.visits.map(shownOf), edit, about));
}

function asymmetryLine(details) {
  const visits = ["right", "left"].map((side) => details.eyes.find((eye) => eye.side === side)).map((eye) => eye?.visits[eye.deciding]);
  const [right, left] = visits.map((visit) => (visit ? cdrOfVisit(visit) : null));
  if (right === null || left === null) return null;
  const difference = twoDecimals(Math.abs(right - left));
  return html(
    "span",
    { class: difference >= DATA.asymmetryFrom && "caution" },
    "CDR asymmetry ",
    html("b", {}, ratioText(difference)),
    difference > 0 && `, larger in the ${right > left ? "right" : "left"} eye`,
    visits[0].date !== visits[1].date && " (photographed on different days)",
  );
}

function sheetFooter() {
  const { reference, model } = DATA;
  const paragraph = (title, ...text) => html("p", {}, html("b", {}, title), " ", text);
  return html(
    "footer",
    {},
    paragraph(
      "What the model cannot see.",
      "Eye pressure, the visual field, the angle, OCT, the history, and the disc's true size: a large healthy disc has a large cup, and a small disc can hide damage. ",
      `It does not look for disc haemorrhages, or for any disease that it was not trained on. “No referral” does not rule out ${model.disease}.`,
    ),
    paragraph(
      "The numbers.",
      `${model.assumption} In 95% of ${reference.compared_eyes} eyes the CDR lay within ${reference.cdr_error.toFixed(2)} of the experts'. `,
      `Turning and darkening a photograph moved it by more than the noise, ${reference.cdr_noise.toFixed(2)}, in 1% of eyes. `,
      `The rim's green range holds the middle 90% of ${reference.healthy_eyes} healthy eyes; ${Math.round(100 * reference.healthy_with_thin_sector)}% of them were thin at some hour.`,
      !model.fits_reference && html("b", {}, " These figures were measured with another anatomy model than this run's."),
    ),
    madeBy(),
  );
}

const madeBy = () => html("p", {}, html("b", {}, "For research only. Not a diagnosis."), ` Made on ${DATA.date} with the ${DATA.model.name}.`);
