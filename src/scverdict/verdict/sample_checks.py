"""Checks on the study itself, from the sums of its samples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from scverdict.arrays import Floats
from scverdict.errors import listing
from scverdict.study.sex import clear_sexes, sex_markers
from scverdict.study.study import Note, Outline, Study, pool

_PCA_GENES = 1000
#: An outlier's squared distance from its group is this many times what is usual for a sample of its size.
_OUTLIER_RATIO, _LEAST_SAMPLES = 2.5, 6
#: The share of a variable's variance that the condition must explain for a warning, and the p-value.
_TIED, _TIED_PVALUE = 0.5, 0.01
_DEPTH = "counts per cell"
_SEXES = {"f": "female", "female": "female", "woman": "female", "m": "male", "male": "male", "man": "male"}


@dataclass(frozen=True)
class SampleChecks:
    #: Per outline, its design's samples with pc1, pc2, counts_per_cell and outlier.
    positions: list[pd.DataFrame]
    #: cell_type, contrast, variable, explained, pvalue.
    ties: pd.DataFrame
    #: sample, condition, cell_type, share.
    proportions: pd.DataFrame
    #: donor, xist, y_genes, expressed, recorded; empty without those genes.
    sex: pd.DataFrame
    notes: list[Note]


def check_samples(study: Study) -> SampleChecks:
    positions = [_positions(study, outline) for outline in study.outlines]
    ties = pd.DataFrame(
        [
            row
            for outline, samples in zip(study.outlines, positions, strict=True)
            for row in _ties(study, outline, samples)
        ],
        columns=["cell_type", "contrast", "variable", "explained", "pvalue"],
    )
    cells = study.samples.pivot_table(
        "cells", ["sample", "condition"], "cell_type", "sum", fill_value=0, sort=False
    )
    proportions = (
        cells.div(cells.sum(axis=1), axis=0).melt(value_name="share", ignore_index=False).reset_index()
    )
    sex = _sex(study)
    return SampleChecks(positions, ties, proportions, sex, list(_notes(study, positions, ties, sex)))


def _positions(study: Study, outline: Outline) -> pd.DataFrame:
    design, sums = outline.design, outline.gather(study.sums)[:, outline.gene_rows]
    size, cells = sums.sum(axis=1), design.samples["cells"].to_numpy()
    highest = np.argsort(-sums.sum(axis=0), kind="stable")[:_PCA_GENES]
    values = np.log2(sums[:, highest] * np.median(size) / size[:, None] + 2)
    directions, spread, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    scores = np.pad(directions * spread, ((0, 0), (0, 1)))[:, :2]
    scores *= np.where(scores[0] < 0, -1, 1)
    outlier = np.zeros(len(size), bool)
    if len(size) >= _LEAST_SAMPLES and outline.kind != "cells":
        outlier = _outliers(values, size, design.matrix[:, design.columns_of(outline.hypothesis.terms)])
    return design.samples.assign(
        pc1=scores[:, 0], pc2=scores[:, 1], counts_per_cell=size / cells, outlier=outlier
    )


def _outliers(values: Floats, size: Floats, terms: Floats) -> np.ndarray:
    basis = np.linalg.qr(terms)[0]
    free = np.maximum(1 - (basis**2).sum(axis=1), 1e-9)
    distance = ((values - basis @ (basis.T @ values)) ** 2).mean(axis=1) / free
    # A small sample strays by counting noise alone.
    counting = (1 / 2**values).mean() / np.log(2) ** 2 * np.median(size) / size
    expected = counting + max(np.median(distance - counting), 0)
    return np.asarray(distance > _OUTLIER_RATIO * np.maximum(expected, np.median(distance)))


def _ties(
    study: Study, outline: Outline, samples: pd.DataFrame
) -> Iterator[tuple[str, str, str, float, float]]:
    """R² between the tested term and each variable, over the compared samples, with its F test."""
    if outline.tested is None:
        return
    covariates, compared = study.covariates.iloc[outline.rows].reset_index(drop=True), outline.compared
    variables = {
        "batch": samples["batch"],
        **dict(covariates.items()),
        _DEPTH: np.log(samples["counts_per_cell"]),
        "cells per sample": np.log(samples["cells"]),
    }
    tested = outline.tested[compared] - outline.tested[compared].mean()
    for name, column in variables.items():
        if column[compared].nunique() < 2:
            continue
        terms = pd.get_dummies(column[compared].to_frame(), dtype=float).to_numpy(float)
        terms = terms - terms.mean(axis=0)
        coefficients, _, rank, _ = np.linalg.lstsq(terms, tested, rcond=1e-9)
        explained = min(float(((terms @ coefficients) ** 2).sum() / (tested @ tested)), 1)
        df = len(tested) - rank - 1
        pvalue = fdtrc(rank, df, explained * df / (rank * max(1 - explained, 1e-12))) if df > 0 else np.nan
        yield outline.cell_type, outline.contrast, name, round(explained, 9), float(pvalue)


def _sex(study: Study) -> pd.DataFrame:
    genes, markers = sex_markers(study.genes["symbol"])
    donor, names = pd.factorize(study.samples["donor"])
    if not markers.any(axis=0).all() or not names[0]:
        return pd.DataFrame()
    counts = pool(study.sums[:, genes], donor) @ markers
    xist, y_genes = counts.T
    recorded = "" if study.recorded_sex is None else study.recorded_sex.groupby(donor).first().to_numpy()
    expressed = np.select(list(clear_sexes(counts)), ["female", "male"], "unclear")
    return pd.DataFrame(
        {"donor": names, "xist": xist, "y_genes": y_genes, "expressed": expressed, "recorded": recorded}
    )


def _notes(
    study: Study, positions: list[pd.DataFrame], ties: pd.DataFrame, sex: pd.DataFrame
) -> Iterator[Note]:
    for outline, samples in zip(study.outlines, positions, strict=True):
        if samples["outlier"].any():
            names = listing(samples["sample"][samples["outlier"]])
            yield Note(
                "warning",
                f"Samples far from the rest of their group: {names}.",
                outline.cell_type,
                outline.contrast,
            )
    strong = (ties["explained"] >= _TIED) & (ties["pvalue"] < _TIED_PVALUE)
    # The study's own notes already warn of depth.
    for tie in ties[strong & (ties["variable"] != _DEPTH)].itertuples():
        message = f"The condition tracks {tie.variable} (R² {tie.explained:.2f}), which may confound it."
        yield Note("warning", message, tie.cell_type, tie.contrast)
    if len(sex):
        recorded = sex["recorded"].str.strip().str.lower().map(_SEXES)
        wrong = recorded.notna() & (sex["expressed"] != "unclear") & (recorded != sex["expressed"])
        if wrong.any():
            message = f"XIST and the Y genes contradict the recorded sex of {listing(sex['donor'][wrong])}."
            yield Note("warning", f"{message} Samples may have been swapped.")
