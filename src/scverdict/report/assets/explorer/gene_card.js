// One gene's results: in a sentence, and in a line for each cell type.
function geneInWords(gene, comparison) {
  const [symbol, row] = [study.symbols[gene], comparison.row(gene)];
  const value = (column) => comparison.value(column, row);
  const remark = comparison.remark(row);
  if (!comparison.tested(row)) return `${symbol} was ${remark}.`;
  const q = Number.isNaN(value("qvalue")) ? "" : ` (q = ${formatted(value("qvalue"), {})})`.replace("= <", "< ");
  const call = remark.startsWith("not called") ? `${remark}.` : `${comparison.called(row) ? "called" : "not called"}${q}.${remark ? ` Remarks: ${remark}.` : ""}`;
  if (Number.isNaN(value("log2fc"))) return `${symbol} is ${call}`;
  const fold = (2 ** Math.abs(value("log2fc"))).toLocaleString("en", { maximumSignificantDigits: 2 });
  const interval = `log2 ${value("log2fc").toFixed(2)}, 95% interval ${value("log2fc_low").toFixed(2)} to ${value("log2fc_high").toFixed(2)}`;
  return `${symbol} is estimated to be ${fold}-fold ${value("log2fc") < 0 ? comparison.lower : comparison.higher} (${interval}), and is ${call}`;
}

function showGeneCard(element, gene, comparison) {
  const columns = [{ heading: "Cell type", value: (one) => one.cellType.name }, ...resultColumns(comparison)];
  fillHead(element, columns, false);
  const body = element.querySelector("tbody");
  body.replaceChildren();
  for (const cellType of study.cellTypes) {
    const one = comparison.siblings.find((sibling) => sibling.cellType === cellType);
    if (one) {
      body.append(resultLine(columns, one, one.row(gene), { comparison: one.name, gene: study.ids[gene] }, one === comparison));
    } else {
      const line = body.insertRow();
      line.insertCell().textContent = cellType.name;
      const reason = cellType.skipped.find(([contrast]) => !contrast || contrast === comparison.contrast)?.[1];
      Object.assign(line.insertCell(), { colSpan: columns.length - 1, textContent: `not tested: ${reason ?? "see the notes"}` });
    }
  }
}
