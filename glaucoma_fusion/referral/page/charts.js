// The rim round the clock, and the CDR over visits.

const hourOf = (sector) => ((sector + 2) % SECTORS) + 1; // sector 0 is at the picture's right

// A percentile of healthy rims, in the picture's sectors. The table starts nasally, which is a right eye's right.
// For an unknown side, `either` chooses between the two readings.
function healthyRim(percentile, side, either) {
  const right = DATA.reference.rim_percentiles[percentile];
  const left = right.map((_, sector) => right[(1.5 * SECTORS - sector) % SECTORS]);
  return { right, left }[side] ?? right.map((width, sector) => either(width, left[sector]));
}

function thinHours(outlines, side) {
  const least = healthyRim(5, side, Math.min);
  const thin = rimWidths(outlines).flatMap((width, sector) => (width < least[sector] ? [hourOf(sector)] : []));
  return thin.sort((a, b) => a - b);
}

// Neighbouring hours as one range, also across 12: "11 to 2, 6".
function hoursText(hours) {
  const after = (hour) => (hour % SECTORS) + 1;
  const last = (hour) => (hours.includes(after(hour)) ? last(after(hour)) : hour);
  const firsts = hours.filter((hour) => !hours.some((other) => after(other) === hour));
  return firsts.map((hour) => (last(hour) === hour ? hour : `${hour} to ${last(hour)}`)).join(", ");
}

// Turned as the photograph is. The distance from the inner circle is the rim's width.
function rimClock(outlines, side) {
  const [hub, scale, widest] = [12, 150, 0.44];
  const at = (sector, radius) => onRay([0, 0], (2 * Math.PI * sector) / SECTORS, radius);
  const ring = (widths) => widths.map((width, sector) => at(sector, hub + scale * Math.min(width, widest)));
  const label = (text, [x, y], kind) => svg("text", { x, y, class: kind }, text);
  const [least, most, widths] = [healthyRim(5, side, Math.min), healthyRim(95, side, Math.max), rimWidths(outlines)];
  const letters = { 0: { right: "N", left: "T" }[side], 3: "I", 6: { right: "T", left: "N" }[side], 9: "S" };
  return svg(
    "svg",
    { class: "clock", viewBox: "-100 -100 200 200", role: "img", "aria-label": "Rim width by clock hour" },
    svg("polygon", { class: "healthy", points: pointsText(ring(most)) }),
    svg("polygon", { class: "thin", points: pointsText(ring(least)) }),
    widths.map((_, sector) => [
      svg("polyline", { class: "grid", points: pointsText([at(sector, hub), at(sector, 79)]) }),
      label(letters[sector] ?? hourOf(sector), at(sector, 89), letters[sector] && "quadrant"),
    ]),
    svg("circle", { class: "hub", r: hub }),
    label("0", [0, 0]),
    svg("polygon", { class: "measured", points: pointsText(ring(widths)) }),
    ring(widths).map(([cx, cy], sector) => svg("circle", { cx, cy, r: 2.8, class: widths[sector] < least[sector] ? "low" : "dot" })),
  );
}

// `visits` are [date, CDR], the earliest first. The band is the noise around the first.
function cdrChart(visits) {
  const [left, right, top, bottom] = [44, 356, 14, 58];
  const noise = DATA.reference.cdr_noise;
  const times = visits.map(([date]) => Date.parse(date));
  const ratios = visits.map(([, cdr]) => cdr);
  const [least, most] = [Math.min(...ratios, ratios[0] - noise), Math.max(...ratios, ratios[0] + noise)];
  const span = Math.max(most - least, 0.3); // so that a small change looks small
  const x = (time) => left + ((right - left) * (time - times[0])) / (times.at(-1) - times[0]);
  const y = (cdr) => (top + bottom) / 2 - ((bottom - top) * (cdr - (least + most) / 2)) / span;
  const points = visits.map((_, index) => [x(times[index]), y(ratios[index])]);
  return svg(
    "svg",
    { class: "course", viewBox: "0 0 400 78", role: "img", "aria-label": "Vertical CDR over visits" },
    svg("rect", { class: "noise", x: left, width: right - left, y: y(ratios[0] + noise), height: y(0) - y(2 * noise) }),
    svg("polyline", { class: "measured", points: pointsText(points) }),
    points.map(([cx, cy]) => svg("circle", { class: "dot", cx, cy, r: 3 })),
    [0, visits.length - 1].map((index) => [
      svg("text", { x: points[index][0] + (index ? 21 : -21), y: points[index][1], class: "quadrant" }, ratioText(ratios[index])),
      svg("text", { x: points[index][0], y: 71 }, visits[index][0]),
    ]),
  );
}
