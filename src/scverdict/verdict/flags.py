"""Reasons to look twice at a called gene."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats
from scverdict.study.study import Study
from scverdict.verdict.audition import Audition

ONE_DONOR, DEPTH, CELLS, AMBIENT = (
    "rests on one donor",
    "follows depth",
    "follows cell numbers",
    "likely ambient RNA",
)
#: How many times higher a gene must be in another cell type to have leaked from there.
_AMBIENT_RATIO = 10


def with_flags(genes: pd.DataFrame, study: Study, auditions: Sequence[Audition | None]) -> pd.DataFrame:
    """`genes` holds all genes of each comparison in turn, in the input's order."""
    shape = len(study.outlines), len(study.genes)
    flags = genes["flags"].to_numpy(object, copy=True).reshape(shape)
    called = genes["called"].to_numpy().reshape(shape)
    direction = called * np.sign(np.nan_to_num(genes["effect"].to_numpy())).reshape(shape)
    sums = np.array([outline.gather(study.sums).sum(axis=0) for outline in study.outlines])
    share = sums / sums.sum(axis=1, keepdims=True)
    detectable = np.full(shape, np.nan)

    for index, (outline, audition) in enumerate(zip(study.outlines, auditions, strict=True)):
        found, rows = [], audition.gene_rows if audition else outline.gene_rows
        if audition and audition.noise:
            detectable[index, rows] = audition.noise.detectable
        if audition and (fragile := audition.fragility):
            found += [
                (gene, f"{ONE_DONOR} ({donor})")
                for gene, donor in zip(rows, fragile.donor, strict=True)
                if donor
            ]
            found += [(gene, DEPTH) for gene in rows[fragile.follows_depth]]
            found += [(gene, CELLS) for gene in rows[fragile.follows_cells]]
        others = np.flatnonzero([other.contrast == outline.contrast for other in study.outlines])
        leaks, source = _ambient(share[index], direction[index], share[others], direction[others])
        found += [
            (gene, f"{AMBIENT} ({study.outlines[others[source[gene]]].cell_type})")
            for gene in np.flatnonzero(leaks)
        ]
        for gene, text in found:
            if called[index, gene]:
                flags[index, gene] = "; ".join(filter(None, (flags[index, gene], text)))
    return genes.assign(flags=flags.ravel(), detectable_log2fc=detectable.ravel())


def _ambient(
    share: Floats, direction: Floats, shares: Floats, directions: Floats
) -> tuple[Flags, np.ndarray]:
    """Whether a gene is far higher in a cell type where it moves the same way, and in which one most."""
    candidates = np.where(directions * direction > 0, shares, 0)
    return candidates.max(axis=0) > _AMBIENT_RATIO * share, candidates.argmax(axis=0)
