// Building elements. Text only ever enters as text nodes, so nothing that users wrote is read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => [children].flat(Infinity).filter((child) => child || child === 0);
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);
const show = (parent, ...children) => parent.replaceChildren(...nodes(children));

// An element that is drawn again whenever the corrections change.
function live(tag, attributes, draw) {
  const element = html(tag, { ...attributes, "data-live": "" }, draw());
  element.redraw = () => show(element, draw());
  return element;
}

function redrawLive() {
  for (const element of document.querySelectorAll("[data-live]")) element.redraw();
}

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const twoDecimals = (ratio) => Math.floor(ratio * 100 + 0.5) / 100;
const ratioText = (ratio) => (ratio === null ? "–" : ratio.toFixed(2));
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const pointsText = (points) => points.join(" ");
const badge = (decision) => html("span", { class: "badge", "data-decision": decision }, capitalised(decision));
