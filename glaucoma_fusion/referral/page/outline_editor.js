// The disc with outlines that can be dragged, on the patient's page and enlarged in a dialog.

const GRAB_WITHIN = 16; // px on the screen
const HANDLES = 8;
const SIZE_STEP = 1.03;
const PLACED_DISC = 0.075; // the radius of a newly placed disc, over the photograph's shorter side
const undoSteps = []; // [photograph, its correction before the step]

function changeOutlines(photograph, outlines) {
  undoSteps.push([photograph, correctionOf(photograph)]);
  setOutlines(photograph, outlines);
  keepCorrections();
}

function undoOutlines(photograph) {
  const last = undoSteps.findLastIndex(([each]) => each === photograph);
  if (last < 0) return;
  setOutlines(...undoSteps.splice(last, 1)[0]);
  keepCorrections();
}

// The square [x, y, side] to show: that of the enlarged pictures, unless the disc was put somewhere else.
function squareOf(photograph) {
  const { disc } = outlinesOf(photograph);
  const [x, y] = centre(disc);
  const own = photograph.square;
  const diameter = 2 * Math.max(...radii(disc, [x, y]));
  return own && Math.hypot(x - own[0], y - own[1]) + diameter / 2 < 0.55 * own[2] ? own : [x, y, 1.9 * diameter];
}

const boxOf = ([x, y, side]) => ({ x: x - side / 2, y: y - side / 2, width: side, height: side });
const pointOf = (event, picture) => {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  return [x, y];
};

// Its coordinates are pixels of the original. Without `square`, it shows the whole photograph.
function picture(photograph, square, light = "colour") {
  const [width, height] = photograph.size;
  const isEnlarged = square && square === photograph.square;
  const box = square ? boxOf(square) : { x: 0, y: 0, width, height };
  const label = `${square ? "Optic disc" : "Whole photograph"}, ${light}: ${photograph.image}`;
  return svg(
    "svg",
    { class: "picture", viewBox: Object.values(box).join(" "), role: "img", "aria-label": label },
    isEnlarged
      ? svg("image", { href: `${photograph.pictures}-${light}.jpg`, ...box })
      : svg("image", { href: `${photograph.pictures}-field.jpg`, width, height, preserveAspectRatio: "none", class: light }),
  );
}

function outlinedPicture(photograph, light) {
  const square = squareOf(photograph);
  const element = picture(photograph, square, light);
  const layer = svg("g", { "data-live": "" });
  layer.redraw = () => {
    const outlines = outlinesOf(photograph);
    show(layer, outlines && ["disc", "cup"].map((part) => drawnOutline(part, outlines[part], square[2])));
  };
  layer.redraw();
  element.append(layer);
  element.classList.add("editable");
  element.addEventListener("pointerdown", (event) => startDrag(event, element, photograph));
  return element;
}

function drawnOutline(part, points, side) {
  const handles = Array.from({ length: HANDLES }, (_, index) => points[Math.floor((index * points.length) / HANDLES)]);
  return svg(
    "g",
    { class: part },
    svg("polygon", { points: pointsText(points) }),
    handles.map(([cx, cy]) => svg("circle", { cx, cy, r: side / 90 })),
  );
}

function startDrag(down, element, photograph) {
  const [before, correction, start] = [outlinesOf(photograph), correctionOf(photograph), pointOf(down, element)];
  const { part, index, distance } = ["cup", "disc"]
    .flatMap((part) => before[part].map(([x, y], index) => ({ part, index, distance: Math.hypot(x - start[0], y - start[1]) })))
    .reduce((nearest, each) => (each.distance < nearest.distance ? each : nearest));
  const zoom = element.getScreenCTM().a;
  if (down.button || distance * zoom > GRAB_WITHIN) return;
  down.preventDefault();
  element.setPointerCapture(down.pointerId);
  let hasMoved = false;
  element.onpointermove = (event) => {
    hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 2; // a click changes nothing
    if (!hasMoved) return;
    const { x, y, width, height } = element.viewBox.baseVal;
    const [toX, toY] = [start[0] + (event.clientX - down.clientX) / zoom, start[1] + (event.clientY - down.clientY) / zoom];
    const shift = [Math.min(Math.max(toX, x), x + width) - start[0], Math.min(Math.max(toY, y), y + height) - start[1]];
    const outline = down.shiftKey ? moved(before[part], shift) : reshaped(before[part], index, shift);
    setOutlines(photograph, { ...before, [part]: outline });
    redrawLive();
  };
  element.onlostpointercapture = () => {
    element.onpointermove = element.onlostpointercapture = null;
    if (!hasMoved) return;
    undoSteps.push([photograph, correction]);
    keepCorrections();
  };
}

// The whole photograph, where a click puts the outlines.
function placingPicture(photograph, done) {
  const element = picture(photograph);
  element.classList.add("placing");
  element.addEventListener("click", (event) => {
    const point = pointOf(event, element);
    if (point.some((value, axis) => value < 0 || value > photograph.size[axis])) return;
    const radius = PLACED_DISC * Math.min(...photograph.size);
    changeOutlines(photograph, { disc: circle(point, radius), cup: circle(point, radius / 2) });
    done();
  });
  return element;
}

function openEditor(photograph, title, onclose, choices = {}) {
  const state = { light: "colour", hidesOutlines: false, isPlacing: false, ...choices };
  const dialog = html("dialog", { "aria-label": title, onclose: () => (dialog.remove(), onclose()) });
  const set = (changes) => (Object.assign(state, changes), draw());
  const toggle = (text, isOn, changes) => button(text, () => set(changes), { "aria-pressed": String(isOn) });
  const resize = (part, factor) => () => {
    const outlines = outlinesOf(photograph);
    changeOutlines(photograph, { ...outlines, [part]: scaled(outlines[part], factor) });
  };
  const tools = () => [
    live("p", { class: "cdr" }, () => ["Vertical CDR ", html("b", {}, ratioText(cdrOfPhotograph(photograph)))]),
    html("p", {}, "Drag a line to reshape it. Hold Shift to move all of it."),
    ["disc", "cup"].map((part) =>
      html(
        "p",
        { class: "buttons" },
        button(`Smaller ${part}`, resize(part, 1 / SIZE_STEP)),
        button(`Larger ${part}`, resize(part, SIZE_STEP)),
      ),
    ),
    html(
      "p",
      { class: "buttons" },
      toggle("Red-free", state.light !== "colour", { light: state.light === "colour" ? "red-free" : "colour" }),
      toggle("Hide outlines", state.hidesOutlines, { hidesOutlines: !state.hidesOutlines }),
    ),
    html(
      "p",
      { class: "buttons" },
      button("Undo", () => (undoOutlines(photograph), draw())),
      button("Remove correction", () => (changeOutlines(photograph, null), draw())),
    ),
    html("p", { class: "aside" }, "A correction changes the CDR, the rim and the asymmetry. ", DATA.model.effect_of_correction),
  ];
  function draw() {
    const isPlacing = photograph.canBeOutlined && (state.isPlacing || !outlinesOf(photograph));
    const hasOutlines = !isPlacing && outlinesOf(photograph);
    let view = picture(photograph);
    if (isPlacing) view = placingPicture(photograph, () => set({ isPlacing: false }));
    else if (hasOutlines && state.hidesOutlines) view = picture(photograph, squareOf(photograph), state.light);
    else if (hasOutlines) view = outlinedPicture(photograph, state.light);
    show(
      dialog,
      view,
      html(
        "div",
        { class: "tools" },
        html("h2", {}, title),
        html("p", { class: "aside" }, photograph.image, photograph.date && `, ${photograph.date}`),
        photograph.fault && html("p", {}, `Ungradable: ${photograph.fault}.`),
        isPlacing && html("p", {}, "If you can see the optic disc, click its centre to outline it anew."),
        hasOutlines && tools(),
        html(
          "p",
          { class: "buttons" },
          outlinesOf(photograph) && toggle("Whole photograph", state.isPlacing, { isPlacing: !state.isPlacing }),
          button("Done", () => dialog.close(), { class: "primary", autofocus: "" }),
        ),
      ),
    );
  }
  draw();
  document.body.append(dialog);
  dialog.showModal();
}

function cdrOfPhotograph(photograph) {
  const correction = correctionOf(photograph);
  return correction ? twoDecimals(verticalCdr(correction, photograph.size)) : photograph.cdr;
}
