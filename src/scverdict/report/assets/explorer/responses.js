// Where each of the listed genes responds: its fold change in every cell type.
const MOST_RESPONSES = 40;

function responses(listed, comparison) {
  const genes = listed.slice(0, MOST_RESPONSES);
  const { siblings } = comparison;
  const z = genes.map((gene) => siblings.map((one) => one.value("log2fc", one.row(gene))));
  const limit = Math.max(1, ...z.flat().filter(Number.isFinite).map(Math.abs));
  const called = genes.flatMap((gene, y) => siblings.flatMap((one, x) => (one.called(one.row(gene)) ? [{ x, y }] : [])));
  const ticks = (names) => ({ tickvals: [...names.keys()], ticktext: names.map(plain), tickfont: { size: 11 }, showgrid: false, zeroline: false });
  const cellTypes = siblings.map(({ cellType }) => cellType.name);
  const height = 90 + 16 * genes.length + 6 * Math.max(...cellTypes.map(({ length }) => length));
  const heatMap = {
    type: "heatmap",
    z,
    zmin: -limit,
    zmax: limit,
    colorscale: [[0, colours.lower], [0.5, "#fff"], [1, colours.higher]],
    colorbar: { title: { text: "log2 fold change", side: "right" }, thickness: 10, lenmode: "pixels", len: 130, y: 1, yanchor: "top" },
    text: genes.map((gene) => cellTypes.map((name) => plain(`${study.symbols[gene]} in ${name}`))),
    customdata: genes.map((gene) => cellTypes.map(() => gene)),
    hovertemplate: "%{text}: %{z:.2f}<extra></extra>",
    hoverongaps: false,
    xgap: 1,
    ygap: 1,
  };
  const dots = { x: called.map(({ x }) => x), y: called.map(({ y }) => y), mode: "markers", marker: { color: "#1f2933", size: 4 }, hoverinfo: "skip" };
  const layout = {
    height,
    showlegend: false,
    plot_bgcolor: "#dde1e6",
    xaxis: { ...ticks(cellTypes), tickangle: -90, range: [-0.5, cellTypes.length - 0.5] },
    yaxis: { ...ticks(genes.map((gene) => study.symbols[gene])), range: [genes.length - 0.5, -0.5] },
  };
  const which = listed.length > genes.length ? `The first ${genes.length} genes of the list.` : "The genes of the list.";
  return {
    subject: comparison.contrast,
    height,
    mostWidth: 300 + 70 * siblings.length,
    leastWidth: Math.min(1000, 180 + 15 * siblings.length),
    caption: `${which} A dot marks a call, and grey a gene that was not tested. Called in one cell type and not in another does not show that the two differ.`,
    build: () => structuredClone({ data: [heatMap, dots], layout }),
  };
}
