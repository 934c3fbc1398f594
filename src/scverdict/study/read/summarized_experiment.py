"""Bioconductor's SummarizedExperiment, of which SingleCellExperiment is a kind."""

from dataclasses import replace
from functools import partial
from typing import Any

from scverdict.study.read.anndata_object import counts_first
from scverdict.study.read.assays import raw_assays
from scverdict.study.read.r_matrix import dimnames, is_readable, matrix_values
from scverdict.study.read.r_object import RValue
from scverdict.study.read.raw import Slot, Stored


def experiment_slots(study: RValue) -> list[Slot]:
    """Seurat exports its active assay, often SCT, as the main experiment, and RNA as an alternative one."""
    alternatives = study["int_colData"]["listData"].items().get("altExps", RValue(None))["listData"].items()
    main = next(iter(study["int_metadata"].items().get("mainExpName", RValue(None)).vector()), "")
    raw = raw_assays([main, *alternatives])
    # Beside a main experiment that may be raw, the others are spike-ins and the like.
    raw = [main] if main in raw else raw
    slots = [replace(slot, by_default=main in raw) for slot in _assay_slots(study, study)]
    for name, alternative in alternatives.items():
        slots += [
            replace(slot, name=f"{name}/{slot.name}", by_default=name in raw)
            for slot in _assay_slots(alternative["se"] or alternative, study)
        ]
    return slots


def _assay_slots(study: RValue, main: RValue) -> list[Slot]:
    # Before Bioconductor 3.10, the assays were kept in an environment.
    assays = study["assays"]["data"] or study["assays"][".xData"].items().get("data", RValue(None))
    # A DelayedMatrix may only wrap a matrix that is in the file.
    matrices = {
        name: matrix["seed"] if is_readable(matrix["seed"]) else matrix
        for name, matrix in assays["listData"].items().items()
    }
    # A matrix that cannot be read stops the run only if it is the counts.
    return counts_first(
        Slot(name, partial(_load, study, main, matrix))
        for name, matrix in matrices.items()
        if is_readable(matrix) or name == "counts"
    )


def _load(study: RValue, main: RValue, matrix: RValue) -> Stored:
    values = matrix_values(matrix)
    ranges, annotations = study["rowRanges"], main["colData"]
    gene_names = ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"] or study["NAMES"]

    def names(given: RValue, axis: int, noun: str) -> Any:
        found = given.vector() if given else dimnames(matrix)[axis]
        return found if len(found) else [f"{noun}{number + 1}" for number in range(values.shape[axis])]

    features = (ranges or study)["elementMetadata"].frame(names(gene_names, 0, "gene"))
    return Stored(values.T, annotations.frame(names(annotations["rownames"], 1, "cell")), features)
