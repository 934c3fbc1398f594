// Keeps the search, the figures and the tables of genes in step with the view.
const MOST_NAMED = 30;

function searchInWords({ genes, unknown, partial }) {
  const count = `${genes.length.toLocaleString("en")} ${genes.length === 1 ? "gene" : "genes"}`;
  if (partial) return `No gene in the data is named ${unknown[0]}.${genes.length ? ` It is part of the name of ${count}.` : ""}`;
  const more = unknown.length > MOST_NAMED ? ` and ${unknown.length - MOST_NAMED} more` : "";
  return `Found ${count}.${unknown.length ? ` Not in the data: ${unknown.slice(0, MOST_NAMED).join(", ")}${more}.` : ""}`;
}

async function startExplorer() {
  await study.open();
  const part = (id) => document.getElementById(id);
  const list = new GeneList(part("gene-list"));
  const [volcanoFigure, oneType, allTypes, responseFigure] = ["volcano", "gene", "gene_in_cell_types", "genes_by_cell_type"].map(figureNamed);
  volcanoFigure.onPoint = responseFigure.onPoint = ({ customdata }) => view.set({ gene: study.ids[customdata] });
  part("find").oninput = ({ target }) => view.set({ find: target.value, gene: "", show: "", "list.page": "" });

  // A part is made again only when something that it rests on has changed.
  const made = new Map();
  function update(owner, inputs, make) {
    if (made.get(owner) !== String(inputs)) make();
    made.set(owner, String(inputs));
  }

  function refresh() {
    const comparison = study.current;
    const search = view.get("find").trim() ? study.search(view.get("find").trim()) : null;
    if (part("find").value !== view.get("find")) part("find").value = view.get("find");
    part("found").textContent = search ? searchInWords(search) : "";
    const rows = list.choose(comparison, search?.genes);
    const named = study.ids.indexOf(view.get("gene"));
    const gene = named >= 0 ? named : comparison.gene(rows[0] ?? 0);
    const unpacking = study.unpack(gene);
    if (unpacking) return unpacking.then(refresh);

    // On paper the whole list can take many pages, so it goes last.
    const place = view.printing ? document.querySelector("main") : part("list-place");
    if (list.element.parentElement !== place) place.append(list.element);
    list.show(gene);
    update(oneType, [comparison.number, gene], () => {
      part("gene-name").textContent = `${study.symbols[gene]} in every cell type: ${comparison.contrast}`;
      showGeneCard(part("gene-card"), gene, comparison);
      oneType.replace(geneInOneCellType(gene, comparison));
      allTypes.replace(geneInEveryCellType(gene, comparison));
    });
    // With one cell type, the figure beside the volcano and the gene's row say it all.
    for (const element of [part("gene-name"), part("gene-card"), allTypes.element]) element.hidden = study.cellTypes.length < 2;

    const marked = search && !search.partial ? search.genes : [];
    const listed = list.genes.slice(0, MOST_RESPONSES + 1);
    part("responses").hidden = comparison.joint || comparison.siblings.length < 2 || listed.length < 2;
    update(responseFigure, [comparison.contrast, listed], () => responseFigure.replace(responses(listed, comparison)));
    update(volcanoFigure, [comparison.number, marked], () => volcanoFigure.replace(volcano(comparison, new Set(marked))));
  }
  view.listeners.push(refresh);
  await refresh();
}
