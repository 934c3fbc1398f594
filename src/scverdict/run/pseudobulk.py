"""The sums of each sample, for use elsewhere."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scverdict.run.tables import write_table
from scverdict.study.study import Outline, Study

if TYPE_CHECKING:
    from anndata import AnnData


def write_pseudobulk(study: Study, folder: Path) -> None:
    """One .h5ad of all samples and genes; and per comparison, numbered tables of what edgeR was given."""
    folder.mkdir()
    sums_of_samples(study).write_h5ad(folder / "pseudobulk.h5ad", compression="gzip", compression_opts=1)
    names = [(number, one.cell_type, one.contrast) for number, one in enumerate(study.outlines, 1)]
    write_table(pd.DataFrame(names, columns=["number", "cell_type", "contrast"]), folder / "comparisons.tsv")
    for number, outline in enumerate(study.outlines, 1):
        counts, samples = _tables(study, outline)
        write_table(counts, folder / f"{number}_counts.tsv.gz")
        write_table(samples, folder / f"{number}_samples.tsv")
    with as_file(files("scverdict.run") / "edger.R") as script:
        shutil.copyfile(script, folder / "edger.R")


def sums_of_samples(study: Study) -> "AnnData":
    from anndata import AnnData

    # HDF5 reads a slash in a name as a folder.
    covariates = study.covariates.rename(columns=lambda name: f"covariate_{name}".replace("/", "_"))
    samples = pd.concat([study.samples, covariates], axis=1).rename(index=lambda row: f"row{row + 1}")
    sums = study.sums.astype(np.float64)
    return AnnData(sums, samples, study.genes.set_index("gene"))


def _tables(study: Study, outline: Outline) -> tuple[pd.DataFrame, pd.DataFrame]:
    model = outline.design.model()
    columns = [f"sample{number}" for number in range(1, len(model.stratum) + 1)]
    sums = outline.gather(study.sums)[:, outline.gene_rows].T
    counts = pd.DataFrame(sums.astype(np.int64) if (sums % 1 == 0).all() else sums, columns=columns)
    counts.insert(0, "gene", study.genes["gene"].to_numpy()[outline.gene_rows])
    *others, tested = model.columns[model.stratum].T
    terms = {f"term{number}": term for number, term in enumerate(others, 1)}
    samples = outline.design.samples.assign(block=model.block[model.stratum] + 1, **terms, tested=tested)
    samples.insert(0, "column", columns)
    return counts, samples
