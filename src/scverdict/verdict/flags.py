"""Reasons to look twice at a called gene."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from scverdict.arrays import Ints
from scverdict.catalog import DEFAULT
from scverdict.infer.ambient import ambient_sources
from scverdict.run.genes import GeneTable
from scverdict.study.study import pool
from scverdict.verdict.fragility import Fragility, check_fragility
from scverdict.verdict.power import detectable_change

ONE_DONOR, DEPTH, CELLS, AMBIENT, SUBTYPES = (
    "rests on one donor",
    "follows depth",
    "follows cell numbers",
    "likely ambient RNA",
    "subtype shift",
)


def flags_of(genes: GeneTable, shifts: Mapping[int, Mapping[int, str]]) -> list[dict[int, list[str]]]:
    """Per comparison, by the row of each called gene that has any."""
    study, called = genes.results.study, genes.called
    totals, sources = study.sums @ np.ones(len(study.genes)), dict(_ambient(genes))
    flags: list[dict[int, list[str]]] = [{} for _ in study.outlines]
    for index, outline in enumerate(study.outlines):
        found: list[tuple[int, str]] = []
        mixed = genes.outcome(index, DEFAULT)
        rows = mixed.gene_rows[called[index, mixed.gene_rows]]
        if mixed.estimates and len(rows) and not outline.hypothesis.is_joint and outline.kind != "cells":
            found += _fragile(check_fragility(study, outline, mixed, rows, totals), rows)
        found += [
            (gene, f"{AMBIENT} ({study.outlines[at].cell_type})") for gene, at in sources[index].items()
        ]
        found += [(gene, f"{SUBTYPES} ({label})") for gene, label in shifts.get(index, {}).items()]
        for gene, text in found:
            if called[index, gene]:
                flags[index].setdefault(int(gene), []).append(text)
    return flags


def flagged_block(genes: GeneTable, index: int, flags: Mapping[int, list[str]]) -> pd.DataFrame:
    """With these flags, and the change that each gene's test could detect."""
    block, mixed = genes.block(index), genes.outcome(index, DEFAULT)
    texts, detectable = block["flags"].to_numpy(copy=True), np.full(len(block), np.nan)
    for gene, own in flags.items():
        texts[gene] = "; ".join(filter(None, (texts[gene], *own)))
    if mixed.estimates and not genes.results.study.outlines[index].hypothesis.is_joint:
        detectable[mixed.gene_rows] = detectable_change(mixed.estimates, genes.results.settings)
    block["flags"], block["detectable_log2fc"] = texts, detectable
    return block


def _fragile(fragility: Fragility, rows: Ints) -> Iterator[tuple[int, str]]:
    yield from (
        (gene, f"{ONE_DONOR} ({donor})") for gene, donor in zip(rows, fragility.donor, strict=True) if donor
    )
    yield from ((gene, DEPTH) for gene in rows[fragility.follows_depth])
    yield from ((gene, CELLS) for gene in rows[fragility.follows_cells])


def _ambient(genes: GeneTable) -> Iterator[tuple[int, dict[int, int]]]:
    """Each comparison, and by gene the comparison that a call's RNA could have leaked from."""
    study = genes.results.study
    contrasts = pd.Series([one.contrast for one in study.outlines])
    for alike in contrasts.groupby(contrasts).indices.values():
        rows = np.flatnonzero(genes.called[alike].any(axis=0))
        outlines = (study.outlines[index] for index in alike)
        sums = (pool(study.sums, one.compared - 1, one.rows)[0] for one in outlines)
        share = np.array([own[rows] / own.sum() for own in sums])
        effect, low, high = np.stack([genes.fold_change(index)[:, rows] for index in alike], axis=1)
        sources = ambient_sources(share, effect, (high - low) / 4, genes.called[alike][:, rows])
        for index, source in zip(alike, sources, strict=True):
            yield index, dict(zip(rows[source >= 0], alike[source[source >= 0]], strict=True))
