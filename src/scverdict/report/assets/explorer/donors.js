// One gene in each sample: in the chosen cell type, and in all of them beside its fold changes.
const EXPRESSION = "log2(1 + counts per million)";
const MOST_ROUND_DOTS = 500;
const NO_VALUES = "This study is too large for the page to hold this gene's samples; samples.h5ad has them.";

// The compared samples of a cell type, each with its value and its place among the conditions.
function samplePoints(gene, cellType, { levels, by }) {
  const { groups, group, number } = study.conditions[by];
  const values = study.values(gene, cellType);
  return values
    .map((value, k) => {
      const sample = cellType.samples[k];
      const level = levels ? levels.indexOf(groups[group[sample.row]]) : group[sample.row];
      // The golden ratio spreads the donors evenly across their condition's band.
      const place = levels ? level + 0.4 * (((sample.donorNumber * 0.618) % 1) - 0.5) : number[sample.row];
      return { ...sample, value, level, place };
    })
    .filter(({ level }) => level >= 0);
}

// Dots for each condition, and lines that join a donor's samples. `position` gives a point's x and y.
function sampleTraces(groups, { levels, by }, position, size) {
  const coordinates = (points) => ({ x: points.map((one) => one && position(one)[0]), y: points.map((one) => one && position(one)[1]) });
  const joined = groups.flatMap((points) =>
    [...Map.groupBy(points.filter(({ donor }) => donor), ({ donor }) => donor).values()]
      .filter((own) => own.length > 1)
      .flatMap((own) => [...own.sort((a, b) => a.place - b.place), null]));
  const lines = { ...coordinates(joined), mode: "lines", line: { color: colours.quiet, width: 1 }, hoverinfo: "skip", showlegend: false };
  const dots = (levels ?? study.conditions[by].groups).map((name, level) => {
    const points = groups.flat().filter((point) => point.level === level);
    return {
      ...coordinates(points),
      name: plain(name),
      text: points.map(({ sample, cells, value }) => `${plain(sample)}<br>about ${value.toFixed(1)}${cells ? `, ${cells} cells` : ""}`),
      hovertemplate: "%{text}<extra></extra>",
      mode: "markers",
      marker: { color: colours.palette[level % colours.palette.length], size, opacity: 0.85 },
    };
  });
  return { traces: [lines, ...dots], paired: joined.length > 0 };
}

// A trace as one shape, in which a dot is a short stroke. A browser draws that many times faster.
function asShape({ x, y, line, marker }, dotLength) {
  const step = (value, k) => {
    if (marker) return `M${value},${y[k] - dotLength / 2}V${y[k] + dotLength / 2}`;
    return value === null ? "" : `${(x[k - 1] ?? null) === null ? "M" : "L"}${value},${y[k]}`;
  };
  return { type: "path", path: x.map(step).join(""), line: line ?? { color: marker.color, width: 4 } };
}

function geneInOneCellType(gene, comparison) {
  const { levels } = comparison;
  const points = samplePoints(gene, comparison.cellType, comparison);
  const { traces, paired } = sampleTraces([points], comparison, ({ place, value }) => [place, value], 9);
  const ticks = levels && { tickvals: [...levels.keys()], ticktext: levels.map(plain), range: [-0.6, levels.length - 0.4], showgrid: false };
  const layout = {
    height: 380,
    showlegend: !levels && traces.length > 2,
    legend: { orientation: "h", y: -0.2, yanchor: "top" },
    xaxis: { title: { text: plain(comparison.by) }, zeroline: false, ...ticks },
    yaxis: { title: { text: EXPRESSION }, rangemode: "nonnegative" },
    annotations: [{ text: `<b>${plain(study.symbols[gene])}</b>`, xref: "paper", yref: "paper", x: 0.5, y: 1, yanchor: "bottom", showarrow: false, font: { size: 14 } }],
  };
  const steps = study.steps(gene, comparison.cellType);
  const rounded = steps < 31 ? ` To keep this file small, the values are rounded to ${steps + 1} levels.` : "";
  const dots = points.length ? `Each dot is a sample${paired ? ", and lines join a donor's samples" : ""}.${rounded}` : NO_VALUES;
  return {
    subject: `${study.symbols[gene]} in ${comparison.name}`,
    height: layout.height,
    urgent: true,
    caption: `${geneInWords(gene, comparison)} ${dots}`,
    build: () => structuredClone({ data: traces, layout }),
  };
}

function intervalTrace(gene, comparisons, rowOf) {
  const column = (name) => comparisons.map((one) => one.value(name, one.row(gene)));
  const [change, low, high] = ["log2fc", "log2fc_low", "log2fc_high"].map(column);
  return {
    xaxis: "x2",
    x: change,
    y: comparisons.map(rowOf),
    error_x: { array: high.map((end, k) => end - change[k]), arrayminus: low.map((end, k) => change[k] - end), color: "#5b6673", thickness: 1.2, width: 0 },
    mode: "markers",
    marker: { symbol: "square", size: 9, color: comparisons.map((one) => one.colour(one.row(gene))) },
    hovertemplate: "%{x:.2f}<extra></extra>",
    showlegend: false,
  };
}

// A long name is broken at its spaces, and cut short after three lines.
function wrapped(name, letters) {
  const lines = name.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{${letters}}`, "gu")) ?? [];
  return lines.slice(0, 3).map(plain).join("<br>") + (lines.length > 3 ? "…" : "");
}

function geneInEveryCellType(gene, comparison) {
  const { levels, joint } = comparison;
  const { cellTypes } = study;
  const groups = cellTypes.map((cellType, row) => samplePoints(gene, cellType, comparison).map((point) => ({ ...point, row })));
  const places = levels ? [-0.5, levels.length - 0.5] : groups.flat().map(({ place }) => place);
  const [first, last] = [Math.min(...places), Math.max(...places)];
  const position = ({ value, place, row }) => [value, row + 0.8 * ((place - first) / (last - first || 1) - 0.5)];
  const { traces: round, paired } = sampleTraces(groups, comparison, position, 6);
  const rowHeight = Math.max(44, 14 * Math.min(levels?.length ?? 4, 8));
  const crowded = groups.flat().length > MOST_ROUND_DOTS;
  const strokes = crowded ? round.filter(({ x }) => x.length).map((trace) => asShape(trace, 4 / rowHeight)) : [];
  // Each trace then keeps one point, for the legend.
  const traces = crowded ? round.map((trace) => ({ ...trace, x: trace.x.slice(0, 1), y: trace.y.slice(0, 1) })) : round;
  const rowOf = ({ cellType }) => cellTypes.indexOf(cellType);
  const tested = comparison.siblings.filter((one) => one.tested(one.row(gene)));
  const untested = [...cellTypes.keys()].filter((row) => !tested.some((one) => rowOf(one) === row));
  const height = 120 + cellTypes.length * rowHeight;
  const build = (width) => structuredClone({
    data: joint ? traces : [...traces, intervalTrace(gene, tested, rowOf)],
    layout: {
      height,
      showlegend: traces.length > 2 && traces.length <= colours.palette.length + 1,
      legend: LEGEND_ON_TOP,
      xaxis: { domain: [0, joint ? 1 : 0.58], title: { text: width < 600 ? "log2(1 + CPM)" : EXPRESSION }, zeroline: false },
      xaxis2: { domain: [0.66, 1], title: { text: width < 600 ? "log2 FC" : "log2 fold change" }, rangemode: "tozero", zerolinecolor: "#5b6673" },
      yaxis: {
        tickvals: [...cellTypes.keys()],
        ticktext: cellTypes.map(({ name }) => wrapped(name, width < 600 ? 13 : 30)),
        tickfont: { size: 11 },
        range: [cellTypes.length - 0.5, -0.5],
        showgrid: false,
        zeroline: false,
      },
      shapes: [...cellTypes.keys()].filter((row) => row % 2 === 0).map((row) => (
        { type: "rect", xref: "paper", x0: 0, x1: 1, y0: row - 0.5, y1: row + 0.5, fillcolor: "#f5f7f9", line: { width: 0 }, layer: "below" }
      )).concat(strokes),
      annotations: joint ? [] : untested.map((y) => ({ text: "not tested", xref: "paper", x: 1, y, showarrow: false, font: { size: 11, color: "#5b6673" } })),
    },
  });
  const dots = `Each dot is a sample${paired ? ", and lines join a donor's samples" : ""}${levels ? "" : `; ${comparison.by} rises down each band`}.`;
  const squares = joint ? "" : " On the right is the change with its 95% interval, in colour where it is called.";
  return { subject: `${study.symbols[gene]}, ${comparison.contrast}`, height, caption: (groups.flat().length ? dots : NO_VALUES) + squares, build, urgent: true };
}
