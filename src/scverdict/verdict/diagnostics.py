"""The checks on the study and the audition's histograms, as the tables that the report draws."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from scverdict.verdict.audition import Audition
from scverdict.verdict.findings import Findings
from scverdict.verdict.scorecard import PVALUE_BINS


def diagnostic_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    checks, parts = findings.checks, defaultdict(list)
    for outline, samples, audition in zip(
        findings.study.outlines, checks.positions, findings.auditions, strict=True
    ):
        labels = pd.DataFrame({"cell_type": [outline.cell_type], "contrast": outline.contrast})
        own = [("sample_positions", samples[["sample", "pc1", "pc2", "counts_per_cell", "outlier"]])]
        for name, table in [*own, *(_of_audition(audition, samples) if audition else ())]:
            parts[name].append(labels.merge(table, how="cross"))
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    tables |= {"ties": checks.ties, "sex": checks.sex}
    return {name: table for name, table in tables.items() if len(table)}


def _of_audition(audition: Audition, samples: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    if audition.profile is None:
        return
    cells = audition.profile.embedding
    yield "cell_positions", cells.round(4).assign(sample=samples["sample"].to_numpy()[cells["sample"]])
    yield "cell_variance", pd.DataFrame(audition.profile.variance.items(), columns=["factor", "share"])
    traits = {name: [getattr(audition.profile, name)] for name in ("depth", "zero_rate", "advice")}
    yield "cell_profile", pd.DataFrame(traits)
    centres = (np.arange(PVALUE_BINS) + 0.5) / PVALUE_BINS
    for name, card in audition.cards.items():
        if (counts := card.null_pvalues.get(audition.nulls[0], np.zeros(1))).any():
            yield "null_pvalues", pd.DataFrame({"workflow": name, "pvalue": centres, "genes": counts})
