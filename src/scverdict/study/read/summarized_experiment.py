"""Bioconductor's SummarizedExperiment, of which SingleCellExperiment is a kind."""

from functools import partial
from typing import Any

from scverdict.study.read.anndata_object import counts_first
from scverdict.study.read.r_matrix import dimnames, is_readable, matrix_values
from scverdict.study.read.r_object import RValue
from scverdict.study.read.raw import Slot, Stored


def experiment_slots(study: RValue) -> list[Slot]:
    # Before Bioconductor 3.10, the assays were kept in an environment.
    assays = study["assays"]["data"] or study["assays"][".xData"].items().get("data", RValue(None))
    # A DelayedMatrix may only wrap a matrix that is in the file.
    matrices = {
        name: matrix["seed"] if is_readable(matrix["seed"]) else matrix
        for name, matrix in assays["listData"].items().items()
    }
    # A matrix that cannot be read stops the run only if it is the counts.
    return counts_first(
        Slot(name, partial(_load, study, matrix))
        for name, matrix in matrices.items()
        if is_readable(matrix) or name == "counts"
    )


def _load(study: RValue, matrix: RValue) -> Stored:
    values = matrix_values(matrix)
    ranges, annotations = study["rowRanges"], study["colData"]
    gene_names = ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"] or study["NAMES"]

    def names(given: RValue, axis: int, noun: str) -> Any:
        found = given.vector() if given else dimnames(matrix)[axis]
        return found if len(found) else [f"{noun}{number + 1}" for number in range(values.shape[axis])]

    features = (ranges or study)["elementMetadata"].frame(names(gene_names, 0, "gene"))
    return Stored(values.T, annotations.frame(names(annotations["rownames"], 1, "cell")), features)
