"""What `scverdict.analyze` and `scverdict.load` return."""

from abc import ABC, abstractmethod
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from scverdict.errors import InputError, listing, unknown
from scverdict.report.analysis.answer import headline
from scverdict.report.analysis.genes import one_gene
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.analysis.page import analysis_page, comparison_figures, contrast_figures
from scverdict.report.analysis.summary import summary_table
from scverdict.report.analysis.workbook import write_workbook
from scverdict.run.outputs import output_folder

if TYPE_CHECKING:
    from anndata import AnnData

    from scverdict.notebook.plot import Plot

_SHOWN = ["cell_type", "contrast", "verdict", "tested", "up", "down"]


class Analysis(ABC):
    """An analysis. Its tables are `genes`, `verdict`, `summary` and `results`, and those in `evaluation`."""

    @property
    @abstractmethod
    def outputs(self) -> Outputs:
        """All that the report is made from."""

    @abstractmethod
    def write_tables(self, folder: Path) -> None:
        """All files but the report and the workbook."""

    @property
    def _outside_files(self) -> tuple[str | None, ...]:
        """Inputs that saving must not replace."""
        return ()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per comparison: the chosen workflow's verdict and calls, and what they mean."""
        return summary_table(self.outputs)

    @property
    def headline(self) -> str:
        """What changed, where, and how far to trust it."""
        return headline(self.outputs, self.summary)

    @property
    def samples(self) -> "AnnData":
        """The summed counts of each cell type and sample."""
        return self.outputs.sums

    @property
    def gene_sets(self) -> pd.DataFrame:
        """Whether each gene set moves, and moves more than other genes. Empty without `gene_sets`."""
        return self.outputs.tables.get("gene_sets", pd.DataFrame())

    @property
    def proportions(self) -> pd.DataFrame:
        """Whether each cell type's share changes. Empty for one cell type."""
        return self.outputs.tables.get("proportions", pd.DataFrame())

    @property
    def responses(self) -> pd.DataFrame:
        """Per gene: where it responds, and whether that differs between cell types."""
        return self.outputs.tables.get("responses", pd.DataFrame())

    @property
    def response_sizes(self) -> pd.DataFrame:
        """Per cell type, the size of its whole response."""
        return self.outputs.tables.get("response_sizes", pd.DataFrame())

    @property
    def subtypes(self) -> pd.DataFrame:
        """The labels whose mix explains calls. Empty if none does."""
        return self.outputs.tables.get("subtypes", pd.DataFrame())

    @property
    def variance(self) -> pd.DataFrame:
        """Per cell type and gene, each factor's share of the variance."""
        return self.outputs.tables.get("variance", pd.DataFrame())

    def plots(self, cell_type: str | None = None, contrast: str | None = None) -> "dict[str, Plot]":
        """The report's figures of one comparison (by default the first), by name."""
        from scverdict.notebook.plot import plot_of

        compared = self._comparisons(cell_type, contrast)[0]
        own = {one.name: plot_of(one, compared.name) for one in comparison_figures(self.outputs, compared)}
        across = contrast_figures(self.outputs, compared.contrast)
        return own | {one.name: plot_of(one, compared.contrast) for one in across}

    def plot_gene(self, gene: str, cell_type: str | None = None, contrast: str | None = None) -> "Plot":
        """A gene, by identifier or symbol, in each sample: of one cell type, or by default of all."""
        from scverdict.notebook.plot import plot_of

        symbols = self.samples.var["symbol"].astype(str)
        matches = symbols.index == gene, symbols == gene, symbols.str.casefold() == gene.casefold()
        found = next((symbols[match] for match in matches if match.any()), None)
        if found is None:
            raise unknown("gene", gene, list(symbols))
        if len(found) > 1:
            raise InputError(f"Several genes are named {gene}. Give one of these: {listing(found.index)}.")
        comparisons = self._comparisons(cell_type, contrast)
        figure = one_gene(self.outputs, found.index[0], comparisons)
        return plot_of(figure, f"{found.iloc[0]}: {comparisons[0].contrast}")

    def annotate(self, adata: "AnnData", key: str | None = None, contrast: str | None = None) -> None:
        """Write one contrast's results (by default the first's) into `adata`, with the cell types as groups.

        They replace `uns["rank_genes_groups"]`, as a test of scanpy's would. `varm["scverdict_stat"]`, and
        likewise `_log2fc` and `_qvalue`, get genes × cell types, whose transpose decoupler takes. A `key`
        stands in for both "rank_genes_groups" and "scverdict".
        """
        from scverdict.notebook.annotation import annotate

        annotate(adata, self.outputs, self._comparisons(None, contrast), key)

    def save(self, outdir: str | PathLike[str]) -> None:
        """Write the files of `scverdict analyze`."""
        with output_folder(Path(outdir), *self._outside_files) as scratch:
            self.write(scratch)

    def write(self, folder: Path) -> None:
        """Into an empty folder."""
        self.write_tables(folder)
        write_workbook(self.outputs, folder / "genes.xlsx")
        (folder / "report.html").write_text(analysis_page(self.outputs, self.summary), encoding="utf-8")

    def _comparisons(self, cell_type: str | None, contrast: str | None) -> list[Compared]:
        """Those that match, all of one contrast."""
        every = self.outputs.comparisons
        found = [
            one for one in every if cell_type in (None, one.cell_type) and contrast in (None, one.contrast)
        ]
        if not found:
            names = (f"{one.cell_type}: {one.contrast}" for one in every)
            raise InputError(f"There is no such comparison. Choose from: {listing(names)}.")
        return [one for one in found if one.contrast == found[0].contrast]

    def _shown(self) -> pd.DataFrame:
        joint = any(compared.joint for compared in self.outputs.comparisons)
        return self.summary[[*_SHOWN[:4], "called"] if joint else _SHOWN]

    def __repr__(self) -> str:
        return f"{self.headline}\n{self._shown().to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = self._shown().assign(strongest=self.summary["strongest"]).to_html(index=False)
        return (
            f"<p><b>{escape(self.headline)}</b></p>{table}"
            "<p>Tables: <code>.genes</code>, <code>.verdict</code>, <code>.results</code>. Figures: "
            "<code>.plots(cell_type)</code>, <code>.plot_gene(name)</code>. For scanpy and decoupler: "
            "<code>.annotate(adata)</code>. Files and report: <code>.save(folder)</code>.</p>"
        )
