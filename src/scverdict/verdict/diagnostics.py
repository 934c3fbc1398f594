"""The checks on the study and the audition's histograms, as the tables that the report draws."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from scverdict.arrays import Floats
from scverdict.catalog import DEFAULT
from scverdict.verdict.findings import Findings
from scverdict.verdict.needs import Needs
from scverdict.verdict.profile import Profile
from scverdict.verdict.scorecard import PVALUE_BINS

#: The comparisons with no call or no verdict for which the donors needed are worked out, and the largest
#: model.
_MOST_PLANNED, _MOST_COEFFICIENTS = 20, 50


def diagnostic_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    checks, audition, parts = findings.checks, findings.audition, defaultdict(list)
    for index, (outline, samples) in enumerate(zip(findings.study.outlines, checks.positions, strict=True)):
        own = [("sample_positions", samples[["sample", "pc1", "pc2", "counts_per_cell", "outlier"]])]
        if profile := audition.profiles.get(index):
            own += _of_cells(profile, samples)
        labels = {"cell_type": outline.cell_type, "contrast": outline.contrast}
        for name, table in own:
            parts[name].append(table.assign(**labels)[[*labels, *table]])
    parts["null_pvalues"] += _null_pvalues(findings)
    parts["donors_needed"] += islice(_donors_needed(findings), _MOST_PLANNED)
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items() if own}
    tables |= {"ties": checks.ties, "sex": checks.sex}
    return {name: table for name, table in tables.items() if len(table)}


def _of_cells(profile: Profile, samples: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    cells = profile.embedding
    yield "cell_positions", cells.round(4).assign(sample=samples["sample"].to_numpy()[cells["sample"]])
    yield "cell_variance", pd.DataFrame(profile.variance.items(), columns=["factor", "share"])
    traits = {name: [getattr(profile, name)] for name in ("depth", "zero_rate", "advice")}
    yield "cell_profile", pd.DataFrame(traits)


def _null_pvalues(findings: Findings) -> Iterator[pd.DataFrame]:
    """Per contrast that was tried and workflow, over its cell types."""
    counts: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(PVALUE_BINS))
    for hearing in findings.audition.hearings:
        for name, card in hearing.cards.items():
            for score in card.select(card.nulls[0]):
                counts[findings.study.outlines[score.outline].contrast, name] += score.null_pvalues
    centres = (np.arange(PVALUE_BINS) + 0.5) / PVALUE_BINS
    for (contrast, name), genes in counts.items():
        if genes.any():
            yield pd.DataFrame({"contrast": contrast, "workflow": name, "pvalue": centres, "genes": genes})


def _donors_needed(findings: Findings) -> Iterator[pd.DataFrame]:
    """Where the user has asked, or is left without genes or a verdict."""
    asked, study, settings = findings.options.fold_change, findings.study, findings.fits.settings
    for outline, outcomes, called, verdict in zip(
        study.outlines, findings.fits.outcomes, findings.gene_table.called, findings.verdicts, strict=True
    ):
        wanting = asked or not called.any() or verdict == "undetermined"
        plannable = outline.side is not None and outline.kind != "cells"
        if wanting and plannable and outline.design.matrix.shape[1] <= _MOST_COEFFICIENTS:
            mixed = next(one for one in outcomes if one.workflow.name == DEFAULT)
            if mixed.estimates:
                yield Needs(study, outline, mixed, settings).donors(asked or (1.5, 2.0), other_cells=())
