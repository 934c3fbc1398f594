// The table of genes: which ones it lists, and taking them away.
const STRONGEST = 100;

function formatted(value, { name, decimals }) {
  if (Number.isNaN(value)) return "";
  if (decimals) return value.toFixed(decimals);
  return value === 0 && name !== "mean_expression" ? "<1e-300" : value === 0 ? "0" : value < 0.001 ? value.toExponential(2).replace(/\.?0+e/, "e") : String(Number(value.toPrecision(3)));
}

// A comparison's result for one gene, as columns that the list and the gene's card share.
function resultColumns(comparison) {
  return [
    ...comparison.columns.map((column) => ({
      ...column,
      numeric: true,
      value: (one, row) => one.value(column.name, row),
      text: (one, row) => formatted(one.value(column.name, row), column),
    })),
    { name: "called", heading: "Called", value: (one, row) => (one.called(row) ? "yes" : one.tested(row) ? "no" : "") },
    { name: "remarks", heading: "Remarks", value: (one, row) => one.remark(row) },
  ];
}

function fillHead(table, columns, sortable) {
  const line = document.createElement("tr");
  for (const { heading, numeric, meaning } of columns) {
    const label = sortable ? Object.assign(document.createElement("button"), { type: "button", textContent: heading }) : heading;
    line.appendChild(Object.assign(document.createElement("th"), { className: numeric ? "number" : "", title: meaning ?? "" })).append(label);
  }
  table.querySelector("thead").replaceChildren(line);
}

// A click on the line, or on the link in its first cell, makes these changes to the view.
function resultLine(columns, comparison, row, changes, current) {
  const line = document.createElement("tr");
  for (const { text, value, numeric } of columns) {
    Object.assign(line.insertCell(), { textContent: (text ?? value)(comparison, row), className: numeric ? "number" : "" });
  }
  const link = Object.assign(document.createElement("a"), { href: `#${new URLSearchParams(changes)}` });
  link.dataset.view = "";
  link.append(...line.cells[0].childNodes);
  line.cells[0].append(link);
  line.ariaCurrent = String(current);
  line.onclick = (event) => event.target === link || view.set(changes);
  return line;
}

class GeneList {
  constructor(element) {
    this.element = element;
    this.menu = element.querySelector("#show");
    this.menu.onchange = () => view.set({ show: this.menu.value, "list.page": "" });
    this.table = new PagedTable(element, "list", {
      value: (row, column) => this.columns[column].value(this.comparison, row),
      line: (row) => {
        const gene = this.comparison.gene(row);
        return resultLine(this.columns, this.comparison, row, { gene: study.ids[gene] }, gene === this.gene);
      },
    });
    element.querySelector("#download").onclick = () => this.download();
    element.querySelector("#copy").onclick = () => navigator.clipboard.writeText(this.genes.map((gene) => study.symbols[gene]).join("\n"));
  }

  // The rows that the view asks for, of the `searched` genes if there is a search.
  choose(comparison, searched) {
    const rows = searched?.map((gene) => comparison.row(gene)).sort((a, b) => a - b) ?? comparison.rows();
    const [called, tested] = [rows.filter((row) => comparison.called(row)), rows.filter((row) => comparison.tested(row))];
    const down = (row) => comparison.colour(row) === colours.lower;
    const choices = {
      called: ["Called genes", called],
      ...(comparison.joint ? {} : {
        higher: [`Called, ${comparison.higher}`, called.filter((row) => !down(row))],
        lower: [`Called, ${comparison.lower}`, called.filter(down)],
      }),
      strongest: ["Strongest genes, called or not", tested.slice(0, STRONGEST)],
      tested: ["Tested genes", tested],
      all: [searched ? "All genes found" : "All genes", rows],
    };
    const usual = searched ? "all" : called.length ? "called" : "strongest";
    this.choice = Object.hasOwn(choices, view.get("show")) ? view.get("show") : usual;
    this.menu.replaceChildren(...Object.entries(choices).map(([key, [label, own]]) => (
      new Option(`${label} (${own.length.toLocaleString("en")})`, key, false, key === this.choice)
    )));
    Object.assign(this, { comparison, searched, rows: choices[this.choice][1] });
    return this.rows;
  }

  show(gene) {
    const { comparison } = this;
    const names = [{ name: "symbol", heading: "Gene", value: (one, row) => study.symbols[one.gene(row)] }];
    if (study.hasIds) names.push({ name: "gene", heading: "ID", value: (one, row) => study.ids[one.gene(row)] });
    Object.assign(this, { gene, columns: [...names, ...resultColumns(comparison)] });
    if (this.headed !== comparison) fillHead(this.element, this.columns, true);
    this.headed = comparison;
    this.table.show(this.rows);
    const file = this.whole
      ? "The download has their rows of genes.tsv."
      : "The download has these columns, rounded as here; genes.tsv has all the digits.";
    this.element.querySelector("h2").textContent = `${this.menu.selectedOptions[0].text}: ${comparison.name}`;
    this.element.querySelector("figcaption span").textContent = `Click a row to see that gene, or a heading to sort. ${file}`;
  }

  get genes() {
    return this.table.rows.map((row) => this.comparison.gene(row));
  }

  // Whether the store has every listed row as genes.tsv has it.
  get whole() {
    return this.rows.every((row) => this.comparison.code("line", row));
  }

  async download() {
    const { comparison, columns, table: { rows } } = this;
    const name = fileName("genes", comparison.name, this.searched && "searched", this.choice);
    if (!this.whole) {
      const lines = rows.map((row) => [comparison.cellType.name, comparison.contrast, ...columns.map(({ text, value }) => (text ? Number(text(comparison, row).replace(/^<.*/, "0") || NaN) : value(comparison, row)))]);
      return download(`${name}_rounded.tsv`, tsv([["cell_type", "contrast", ...columns.map((column) => column.name)], ...lines]));
    }
    const lines = (await storedText(`lines/${comparison.number}`)).match(/(?:"[^"]*"|[^"\n])*\n/g);
    download(`${name}.tsv`, lines[0] + rows.map((row) => lines[comparison.code("line", row)]).join(""));
  }
}
