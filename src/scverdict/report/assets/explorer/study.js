// The study as the store holds it. report/analysis/store.py describes the pieces.

// The version of an Ensembl identifier, or such an identifier after a symbol, as in PSMB9-ENSG00000240065.
const ENSEMBL_ENDING = /(?<=^ENS\w+)\.\d+$|[-_]ENS[A-Z]*G\d+(\.\d+)?$/;

const study = {
  async open() {
    Object.assign(this, JSON.parse(await storedText("study")));
    this.comparisons = await Promise.all(
      this.comparisons.map(async (about, k) => new Comparison(about, k, await storedBytes(`results/${k}`))),
    );
    this.blocks = new Map();
  },

  // The comparison that the view names.
  get current() {
    return this.comparisons.find(({ name }) => name === view.get("comparison")) ?? this.comparisons[this.opened];
  },

  // Genes with this identifier or symbol: as written if there are any, else in any letter case.
  named(name) {
    if (!this.byName) {
      this.byName = new Map();
      const add = (name, gene) => {
        const key = name.toLowerCase();
        const genes = this.byName.get(key);
        if (!genes) this.byName.set(key, [gene]);
        else if (genes.at(-1) !== gene) genes.push(gene);
      };
      this.ids.forEach((id, gene) => {
        for (const name of this.hasIds ? [id, this.symbols[gene]] : [id]) {
          add(name, gene);
          if (name.includes("ENS")) add(name.replace(ENSEMBL_ENDING, ""), gene);
        }
      });
    }
    const found = this.byName.get(name.toLowerCase()) ?? [];
    const exact = found.filter((gene) => this.ids[gene] === name || this.symbols[gene] === name);
    return exact.length ? exact : found;
  },

  // The genes that a search asks for, and the names that match none.
  search(text) {
    const split = (part) => (this.named(part).length ? [part] : part.split(/[\s,;"']+/).filter(Boolean));
    const names = text.split(/[\t\n]/).flatMap((line) => split(line.trim()));
    const found = names.map((name) => this.named(name));
    const unknown = names.filter((_, k) => !found[k].length);
    if (names.length > 1 || !unknown.length) return { genes: [...new Set(found.flat())], unknown };
    const part = unknown[0].toLowerCase();
    const genes = [...this.symbols.keys()].filter((gene) => this.symbols[gene].toLowerCase().includes(part));
    return { genes, unknown, partial: true };
  },

  // A promise if the gene's values have yet to be unpacked.
  unpack(gene) {
    const block = Math.floor(gene / this.blockSize);
    if (gene >= this.genesWithValues || this.blocks.has(block)) return null;
    return storedBytes(`values/${block}`).then((bytes) => this.blocks.set(block, bytes));
  },

  // The gene's bytes in a cell type; none where a very large study left it out.
  bytes(gene, { samples, offset }) {
    if (gene >= this.genesWithValues || !samples.length) return [];
    const start = (gene % this.blockSize) * this.bytesPerGene + offset;
    return this.blocks.get(Math.floor(gene / this.blockSize)).subarray(start, start + 3 + samples.length);
  },

  steps(gene, cellType) {
    return this.bytes(gene, cellType)[2];
  },

  // The gene's log2(1 + CPM) in each sample of a cell type.
  values(gene, cellType) {
    const [low, span, steps, ...places] = this.bytes(gene, cellType);
    return places.map((place) => (low + (span * place) / steps) / this.boundScale);
  },
};

// One cell type and contrast. Its rows are those of genes.tsv, in that order.
class Comparison {
  constructor(about, number, bytes) {
    Object.assign(this, about, { number, bytes, size: study.ids.length, starts: {} });
    this.stored.forEach((column, k) => { this.starts[column] = 4 * this.size * k; });
    this.cellType = study.cellTypes.find(({ name }) => name === about.cellType);
  }

  code(column, row) {
    const { bytes, size } = this;
    const at = this.starts[column] + row;
    return Number.isNaN(at) ? 0 : bytes[at] | (bytes[at + size] << 8) | (bytes[at + 2 * size] << 16) | (bytes[at + 3 * size] << 24);
  }

  value(column, row) {
    if (column === "pvalue") return 10 ** this.value("log10_pvalue", row);
    const code = this.code(column, row);
    if (!code) return NaN;
    const [digits, exponent] = [(code & 0x3fffff) - 0x200000, (code >>> 22) - 0x200];
    return exponent < 0 ? digits / 10 ** -exponent : digits * 10 ** exponent;
  }

  gene(row) { return this.code("gene", row); }
  called(row) { return this.code("called", row) === 1; }
  tested(row) { return this.code("log10_pvalue", row) !== 0; }
  // A gene's flags, or why it was not tested.
  remark(row) { return this.remarks[this.code("remark", row)]; }

  row(gene) {
    if (!this.rowOfGene) {
      this.rowOfGene = new Int32Array(this.size);
      for (let row = 0; row < this.size; row++) this.rowOfGene[this.gene(row)] = row;
    }
    return this.rowOfGene[gene];
  }

  rows(keep = () => true) {
    return [...Array(this.size).keys()].filter(keep);
  }

  colour(row) {
    return !this.called(row) ? colours.quiet : this.value("log2fc", row) < 0 ? colours.lower : colours.higher;
  }

  // The same contrast in each cell type that has it.
  get siblings() {
    return study.comparisons.filter(({ contrast }) => contrast === this.contrast);
  }
}
