// Outlines as arrays of [x, y] in pixels of the original. The measures repeat those of anatomy/, so that the page shows
// what the next run will give.

const RAYS = 72;
const SECTORS = 12;
const REACH = 0.075; // of the way round an outline: the spread of the part that follows a dragged point

const edges = (outline) => outline.map((point, index) => [point, outline[(index + 1) % outline.length]]);
const rounded = (outline) => outline.map((point) => point.map((value) => Math.round(value * 100) / 100));
const onRay = ([x, y], angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
const rayAngles = Array.from({ length: RAYS }, (_, ray) => (2 * Math.PI * ray) / RAYS);
const circle = (middle, radius) => rayAngles.map((angle) => onRay(middle, angle, radius));

function centre(outline) {
  let [area, x, y] = [0, 0, 0];
  for (const [[x0, y0], [x1, y1]] of edges(outline)) {
    const cross = x0 * y1 - x1 * y0;
    [area, x, y] = [area + cross, x + (x0 + x1) * cross, y + (y0 + y1) * cross];
  }
  return Math.abs(area) > 1e-6 ? [x / (3 * area), y / (3 * area)] : outline[0];
}

// How far each ray runs until it last leaves the outline.
function radii(outline, [x, y]) {
  const sides = edges(outline);
  return rayAngles.map((angle) => {
    const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
    let longest = 0;
    for (const [[x0, y0], [x1, y1]] of sides) {
      const cross = dx * (y1 - y0) - dy * (x1 - x0);
      const alongRay = ((x0 - x) * (y1 - y0) - (y0 - y) * (x1 - x0)) / cross;
      const alongEdge = ((x0 - x) * dy - (y0 - y) * dx) / cross;
      if (Math.abs(alongEdge - 0.5) <= 0.5 + 1e-6 && alongRay > longest) longest = alongRay;
    }
    return longest;
  });
}

// Rim width over disc diameter in each sector, from the picture's right, clockwise.
function rimWidths({ disc, cup }) {
  const middle = centre(disc);
  const [outer, inner] = [radii(disc, middle), radii(cup, middle)];
  const ratios = outer.map((length, ray) => Math.max(length - inner[ray], 0) / (length + outer[(ray + RAYS / 2) % RAYS] || 1));
  const step = RAYS / SECTORS;
  return Array.from({ length: SECTORS }, (_, sector) => {
    let sum = 0;
    for (let away = -step / 2; away <= step / 2; away++) {
      sum += ratios[(sector * step + away + RAYS) % RAYS] * (Math.abs(away) === step / 2 ? 0.5 : 1);
    }
    return sum / step;
  });
}

// The runs [first, beyond) of a row's pixels whose centres lie inside the outline.
function runsInRow(sides, row, width) {
  const y = row + 0.5;
  const crossings = sides
    .filter(([[, y0], [, y1]]) => y0 <= y !== y1 <= y)
    .map(([[x0, y0], [x1, y1]]) => Math.min(Math.max(Math.ceil(x0 + ((y - y0) / (y1 - y0)) * (x1 - x0) - 0.5), 0), width))
    .sort((a, b) => a - b);
  return crossings.flatMap((x, index) => (index % 2 && x > crossings[index - 1] ? [[crossings[index - 1], x]] : []));
}

// By counting rows of pixels, as for masks. Cup outside the disc does not count.
function verticalCdr({ disc, cup }, [width, height]) {
  const [discSides, cupSides, discRows, cupRows] = [edges(disc), edges(cup), [], []];
  const heights = disc.map(([, y]) => y);
  for (let row = Math.max(Math.floor(Math.min(...heights)), 0); row < Math.min(Math.max(...heights), height); row++) {
    const inDisc = runsInRow(discSides, row, width);
    if (inDisc.length) discRows.push(row);
    if (runsInRow(cupSides, row, width).some(([a, b]) => inDisc.some(([c, d]) => a < d && c < b))) cupRows.push(row);
  }
  const span = (rows) => (rows.length ? rows.at(-1) - rows[0] + 1 : 0);
  return span(cupRows) / (span(discRows) || 1);
}

// The point at `grabbed` moves all the way, and its neighbours less and less.
function reshaped(outline, grabbed, [dx, dy]) {
  return outline.map(([x, y], index) => {
    const apart = Math.abs(index - grabbed) / outline.length;
    const share = Math.exp(-((Math.min(apart, 1 - apart) / REACH) ** 2) / 2);
    return [x + share * dx, y + share * dy];
  });
}

const moved = (outline, [dx, dy]) => outline.map(([x, y]) => [x + dx, y + dy]);

function scaled(outline, factor) {
  const [cx, cy] = centre(outline);
  return outline.map(([x, y]) => [cx + (x - cx) * factor, cy + (y - cy) * factor]);
}
