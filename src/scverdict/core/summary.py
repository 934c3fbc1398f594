"""All that a sample-level model needs of one cell type's counts."""

from dataclasses import dataclass, replace

from scverdict.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Summary:
    """Rows are those of the design. Sums and squares add up over any division of the cells."""

    #: The row of the study's genes for each column: all the genes that have a count here.
    gene_rows: Ints
    #: Samples × genes.
    sums: Floats
    #: Per sample; None for sums of an unknown number of cells.
    cells: Floats | None = None
    #: Samples × genes: Σ count² / total over the cells, where a cell's total is over all genes. None where
    #: the input held only sums.
    squares: Floats | None = None
    #: Per sample: Σ total² over the cells, known wherever `squares` is.
    total_squares: Floats | None = None
    #: Samples × genes: the cells that have a count. Only some recipes' gene filters read it.
    detected: Floats | None = None

    def of_genes(self, columns: Ints | Flags) -> "Summary":
        tables = {name: getattr(self, name) for name in ("sums", "squares", "detected")}
        kept = {name: table[:, columns] for name, table in tables.items() if table is not None}
        return replace(self, gene_rows=self.gene_rows[columns], **kept)
