// Names for the points of a scatter plot, each at the end of a line, where it touches no other name.
const LABELS = { most: 12, tried: 40, font: 11, reaches: [8, 22, 40, 62], directions: 12 };
const ruler = document.createElement("canvas").getContext("2d");

// Where a box of this size can stand around a point, the nearest places first.
function* placesAround([x, y], halfWidth, halfHeight) {
  for (const reach of LABELS.reaches) {
    for (let step = 0; step < LABELS.directions; step++) {
      const angle = Math.PI / 2 + (2 * Math.PI * step) / LABELS.directions;
      const [dx, dy] = [Math.cos(angle) * (reach + halfWidth), Math.sin(angle) * (reach + halfHeight)];
      yield { x: x + dx, y: y + dy, dx, dy, halfWidth, halfHeight };
    }
  }
}

// Names the first of `wanted` that find room clear of the `avoided` points. `pixel` places a point in `area`.
function labels(wanted, avoided, pixel, area) {
  ruler.font = `${LABELS.font}px ${template.layout.font.family}`;
  const taken = avoided.map(pixel).map(([x, y]) => ({ x, y, halfWidth: 1, halfHeight: 0 }));
  const touch = (a, b) => Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;
  const inside = (box) => touch(box, { x: area.width / 2, y: area.height / 2, halfWidth: area.width / 2 - 2 * box.halfWidth, halfHeight: area.height / 2 - 2 * box.halfHeight });
  const placed = [];
  for (const point of wanted) {
    const places = [...placesAround(pixel(point), ruler.measureText(point.text).width / 2 + 3, LABELS.font / 2 + 4)];
    const box = places.find((one) => inside(one) && !taken.some((other) => touch(one, other)));
    if (!box) continue;
    taken.push(box);
    const line = { ax: box.dx, ay: -box.dy, arrowhead: 0, arrowwidth: 0.7, arrowcolor: "#5b6673", standoff: 2 };
    placed.push({ x: point.x, y: point.y, text: plain(point.text), font: { size: LABELS.font }, borderpad: 0, ...line });
    if (placed.length === LABELS.most) break;
  }
  return placed;
}
