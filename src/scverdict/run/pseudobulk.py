"""The sums of each sample, for use elsewhere."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np
import pandas as pd

from scverdict.catalog import FAMILIAR, all_workflows
from scverdict.core.design import Hypothesis
from scverdict.core.inquiry import Inquiry
from scverdict.errors import Skip
from scverdict.run.outcome import Settings
from scverdict.run.outputs import write_h5ad
from scverdict.run.sums import layout_for, layouts_of
from scverdict.run.tables import write_table
from scverdict.study.design.blocking import Layout
from scverdict.study.gene_filter import testable_in
from scverdict.study.study import CellType, Study


def write_pseudobulk(study: Study, folder: Path, settings: Settings) -> None:
    """One .h5ad of all samples and genes; and for each of edgeR's models, numbered tables of its input."""
    folder.mkdir()
    _write_h5ad(study, folder / "pseudobulk.h5ad")
    names: list[tuple[int, str, str]] = []
    for number, (cell_type, inquiry, layout, hypotheses) in enumerate(_models(study, settings), 1):
        names += [(number, cell_type.name, hypothesis.name) for hypothesis in hypotheses]
        write_table(_counts(study, cell_type, inquiry, layout), folder / f"{number}_counts.tsv.gz")
        samples, weights = _terms(layout, hypotheses)
        write_table(samples, folder / f"{number}_samples.tsv")
        write_table(weights, folder / f"{number}_hypotheses.tsv")
    write_table(pd.DataFrame(names, columns=["number", "cell_type", "contrast"]), folder / "comparisons.tsv")
    with as_file(files("scverdict.run") / "edger.R") as script:
        shutil.copyfile(script, folder / "edger.R")


def _models(study: Study, settings: Settings) -> Iterator[tuple[CellType, Inquiry, Layout, list[Hypothesis]]]:
    for cell_type in study.cell_types:
        summary = study.summary(cell_type.rows, squares=False)
        inquiry = Inquiry(summary, cell_type.design, cell_type.hypotheses)
        layouts, native = layouts_of(inquiry, settings), replace(settings, engine="native")
        models: dict[Layout, list[Hypothesis]] = {}
        asked = cell_type.hypotheses
        for hypothesis in (
            asked if testable_in(summary, layouts.of_all(asked), asked, settings.recipe).any() else ()
        ):
            with suppress(Skip):
                layout = layout_for(layouts, hypothesis, all_workflows()[FAMILIAR], native)
                models.setdefault(layout, []).append(hypothesis)
        yield from ((cell_type, inquiry, layout, hypotheses) for layout, hypotheses in models.items())


def _write_h5ad(study: Study, path: Path) -> None:
    from anndata import AnnData

    # HDF5 reads a slash in a name as a folder.
    covariates = study.covariates.rename(columns=lambda name: f"covariate_{name}".replace("/", "_"))
    samples = pd.concat([study.samples, covariates], axis=1).rename(index=lambda row: f"row{row + 1}")
    sums = study.sums.astype(np.float64)
    write_h5ad(
        AnnData(sums, samples, study.genes.set_index("gene")), path, compression="gzip", compression_opts=1
    )


def _columns(layout: Layout) -> list[str]:
    return [f"sample{number}" for number in range(1, len(layout.donor) + 1)]


def _counts(study: Study, cell_type: CellType, inquiry: Inquiry, layout: Layout) -> pd.DataFrame:
    sums = layout.sum(inquiry.summary.sums[:, np.isin(inquiry.summary.gene_rows, cell_type.gene_rows)]).T
    counts = pd.DataFrame(sums.astype(np.int64) if (sums % 1 == 0).all() else sums, columns=_columns(layout))
    counts.insert(0, "gene", study.genes["gene"].to_numpy()[cell_type.gene_rows])
    return counts


def _terms(layout: Layout, hypotheses: list[Hypothesis]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The samples with their terms, and each hypothesis's weights on those."""
    model, weights_of = layout.model_for(hypotheses)
    names = [f"term{number}" for number in range(1, model.columns.shape[1] + 1)]
    if len(hypotheses) == 1:
        names[-1] = "tested"
    terms = pd.DataFrame(model.columns[model.stratum], columns=names)
    samples = layout.samples.assign(block=model.block[model.stratum] + 1).join(terms)
    samples.insert(0, "column", _columns(layout))
    entries = [
        (hypothesis.name, row + 1, names[column], weights[row, column])
        for hypothesis, weights in zip(hypotheses, map(weights_of, hypotheses), strict=True)
        for row, column in zip(*np.nonzero(weights), strict=True)
    ]
    return samples, pd.DataFrame(entries, columns=["contrast", "row", "term", "weight"])
