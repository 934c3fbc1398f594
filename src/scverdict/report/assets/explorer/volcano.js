// Each tested gene's change against its p-value.
const VOLCANO = { height: 380, margin: { l: 55, r: 15, b: 45 }, grid: 3 };

function volcano(comparison, marked) {
  // A joint test has no single change, so its genes spread by their expression.
  const across = comparison.joint ? (row) => Math.log10(comparison.value("mean_expression", row)) : (row) => comparison.value("log2fc", row);
  const points = comparison
    .rows((row) => comparison.tested(row))
    .map((row) => ({ row, gene: comparison.gene(row), x: across(row), y: -comparison.value("log10_pvalue", row) }))
    .filter(({ x, y }) => Number.isFinite(x + y));
  return {
    subject: comparison.name,
    height: VOLCANO.height,
    caption: points.length
      ? `${points.some(({ row }) => comparison.called(row)) ? "Every called gene is in colour." : "No gene is called."} Grey genes that would lie under another are left out. Click a point to see that gene.`
      : "No gene was tested here.",
    build: (width) => drawVolcano(comparison, points, marked, width),
  };
}

function paddedRange(values, before, after) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  return [low - before * (high - low || 1), high + after * (high - low || 1)];
}

function drawVolcano(comparison, points, marked, width) {
  const { height, grid } = VOLCANO;
  // In a narrow window the legend takes two lines.
  const margin = { ...VOLCANO.margin, t: width < 440 ? 58 : 34 };
  const [xRange, yRange] = [paddedRange(points.map(({ x }) => x), 0.06, 0.06), paddedRange(points.map(({ y }) => y), 0.03, 0.12)];
  const area = { width: width - margin.l - margin.r, height: height - margin.t - margin.b };
  const pixel = ({ x, y }) => [((x - xRange[0]) / (xRange[1] - xRange[0])) * area.width, ((y - yRange[0]) / (yRange[1] - yRange[0])) * area.height];

  const called = points.filter(({ row }) => comparison.called(row));
  const quiet = new Map();
  for (const point of points) {
    const [x, y] = pixel(point);
    const cell = Math.round(x / grid) * 1000 + Math.round(y / grid);
    if (!comparison.called(point.row) && !quiet.has(cell)) quiet.set(cell, point);
  }
  const groups = comparison.joint
    ? [["called", colours.higher, called]]
    : [[comparison.lower, colours.lower, called.filter(({ x }) => x < 0)], [comparison.higher, colours.higher, called.filter(({ x }) => x >= 0)]];
  const trace = (name, group, marker, showlegend = true) => ({
    name: plain(name),
    x: group.map(({ x }) => x),
    y: group.map(({ y }) => y),
    text: group.map(({ gene }) => plain(study.symbols[gene])),
    customdata: group.map(({ gene }) => gene),
    mode: "markers",
    marker,
    showlegend,
    hovertemplate: "%{text}<extra></extra>",
  });
  const ringed = points.filter(({ gene }) => marked.has(gene));
  return {
    data: [
      trace("not called", [...quiet.values()], { color: colours.quiet, size: 5 }, false),
      ...groups.map(([name, color, group]) => trace(`${name} (${group.length})`, group, { color, size: 5, opacity: 0.75 })),
      trace("searched", ringed, { symbol: "circle-open", color: "#000", size: 10 }, false),
    ],
    layout: {
      height,
      margin,
      showlegend: true,
      legend: LEGEND_ON_TOP,
      xaxis: { title: { text: comparison.joint ? "log10 mean count per cell" : "log2 fold change" }, range: xRange },
      yaxis: { title: { text: "−log10 p" }, range: yRange },
      annotations: labels(
        (ringed.length ? ringed : called).slice(0, LABELS.tried).map((point) => ({ ...point, text: study.symbols[point.gene] })),
        called,
        pixel,
        area,
      ),
    },
  };
}
