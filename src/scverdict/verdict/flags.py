"""Reasons to look twice at a called gene."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Ints
from scverdict.infer.ambient import ambient_sources
from scverdict.study.study import Study
from scverdict.verdict.audition import Audition

ONE_DONOR, DEPTH, CELLS, AMBIENT, SUBTYPES = (
    "rests on one donor",
    "follows depth",
    "follows cell numbers",
    "likely ambient RNA",
    "subtype shift",
)


def with_flags(
    genes: pd.DataFrame,
    study: Study,
    auditions: Sequence[Audition | None],
    shifts: Mapping[int, Mapping[int, str]],
) -> pd.DataFrame:
    """`genes` holds all genes of each comparison in turn, in the input's order."""
    shape = len(study.outlines), len(study.genes)
    flags = genes["flags"].to_numpy(object, copy=True).reshape(shape)
    called = genes["called"].to_numpy().reshape(shape)
    source = _ambient(genes, study, called)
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
        found += [
            (gene, f"{AMBIENT} ({study.outlines[source[index, gene]].cell_type})")
            for gene in np.flatnonzero(source[index] >= 0)
        ]
        found += [(gene, f"{SUBTYPES} ({label})") for gene, label in shifts.get(index, {}).items()]
        for gene, text in found:
            if called[index, gene]:
                flags[index, gene] = "; ".join(filter(None, (flags[index, gene], text)))
    return genes.assign(flags=flags.ravel(), detectable_log2fc=detectable.ravel())


def _ambient(genes: pd.DataFrame, study: Study, called: Flags) -> Ints:
    """Comparisons × genes: the comparison that a call's RNA could have leaked from, or -1."""
    effect, low, high = (
        genes[f"log2fc{end}"].to_numpy().reshape(called.shape) for end in ("", "_low", "_high")
    )
    source, contrasts = np.full(called.shape, -1), pd.Series([one.contrast for one in study.outlines])
    for alike in contrasts.groupby(contrasts).indices.values():
        sums = np.array([study.outlines[k].compared @ study.outlines[k].gather(study.sums) for k in alike])
        share, error = sums / sums.sum(axis=1, keepdims=True), (high[alike] - low[alike]) / 4
        source[alike] = np.append(alike, -1)[ambient_sources(share, effect[alike], error, called[alike])]
    return source
