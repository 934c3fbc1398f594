"""The outcomes of all workflows, as tables and notes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.de.estimates import Estimates
from scverdict.run.outcome import UNTESTED, Outcome, Settings
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.study.study import Note, Outline, Study

KEY = ["cell_type", "contrast", "workflow"]
_EXPLORATORY = "exploratory: cells are taken as replicates"
#: Calls are lopsided when at least this many genes are called and this share of them move one way.
_LOPSIDED = 50, 0.95


def qvalues(estimates: Estimates) -> Floats:
    """Over the genes that have a p-value in this cell type, contrast and workflow."""
    return benjamini_hochberg(10.0**estimates.log10_pvalue) if estimates.qvalue is None else estimates.qvalue


@dataclass(frozen=True)
class Results:
    study: Study
    #: Per outline of the study, its workflows' outcomes.
    outcomes: list[list[Outcome]]
    settings: Settings

    def __iter__(self) -> Iterator[tuple[Outline, Outcome]]:
        for outline, outcomes in zip(self.study.outlines, self.outcomes, strict=True):
            for outcome in outcomes:
                yield outline, outcome

    @property
    def failed(self) -> bool:
        return any(outcome.status == "failed" for _, outcome in self)

    @cached_property
    def table(self) -> pd.DataFrame:
        """results.tsv.gz: every gene of the input under every workflow, strongest first."""
        return pd.concat(self.blocks(), ignore_index=True)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """`table`, an outcome at a time."""
        return (
            pd.DataFrame(self.gene_columns(outline, outcome)).take(self.order(outcome))
            for outline, outcome in self
        )

    def order(self, outcome: Outcome, by_priority: bool = False) -> Ints:
        """The rows of the study's genes by p-value, or by the workflow's own priority; then by name."""
        key = np.full(len(self.study.genes), np.nan)
        if estimates := outcome.estimates:
            key[outcome.gene_rows] = (
                np.minimum(estimates.log10_pvalue, 0)
                if estimates.priority is None or not by_priority
                else -estimates.priority
            )
        return np.asarray(self.by_name[np.argsort(key[self.by_name], kind="stable")])

    @cached_property
    def by_name(self) -> np.ndarray:
        """The rows of the study's genes, in the order of their names."""
        return np.argsort(self.study.genes["gene"].to_numpy(str))

    @cached_property
    def _has_classes(self) -> bool:
        return any(one.estimates and one.estimates.classes is not None for _, one in self)

    def gene_columns(self, outline: Outline, outcome: Outcome) -> dict[str, Any]:
        """One outcome's part of `table`, in the input's gene order."""
        genes, estimates = self.study.genes, outcome.estimates
        names = ("effect", "standard_error", "pvalue", "log10_pvalue", "qvalue")
        numbers = {name: np.full(len(genes), np.nan) for name in names}
        status = np.empty(len(genes), object)
        status[:] = UNTESTED if estimates else f"{outcome.status}: {outcome.reason}"
        if estimates:
            log10_pvalue = np.minimum(estimates.log10_pvalue, 0) + 0.0
            found = (
                estimates.effect,
                estimates.standard_error,
                10.0**log10_pvalue,
                log10_pvalue,
                qvalues(estimates),
            )
            for name, values in zip(names, found, strict=True):
                numbers[name][outcome.gene_rows] = np.nan if values is None else values
            missing = np.isnan(log10_pvalue)
            status[outcome.gene_rows] = "ok"
            status[outcome.gene_rows[missing]] = np.broadcast_to(estimates.status, missing.shape)[missing]
        classes = {"de_class": np.full(len(genes), "", object)} if self._has_classes else {}
        if estimates and estimates.classes is not None:
            classes["de_class"][outcome.gene_rows] = estimates.classes
        return {
            "cell_type": outline.cell_type,
            "contrast": outline.contrast,
            "workflow": outcome.workflow.name,
            "gene": genes["gene"],
            "symbol": genes["symbol"],
            "effect": numbers.pop("effect"),
            "effect_scale": estimates.effect_scale if estimates else "",
            **numbers,
            "status": status,
            **classes,
        }

    @cached_property
    def status(self) -> pd.DataFrame:
        """status.tsv: one row per cell type, contrast and workflow, skipped ones included."""
        fdr = self.settings.fdr
        rows = [
            (
                outline.cell_type,
                outline.contrast,
                outcome.workflow.name,
                outcome.status,
                *_tally(outcome, fdr),
                outcome.reason or (_EXPLORATORY if outline.kind == "cells" else ""),
            )
            for outline, outcome in self
        ]
        rows += [
            (note.cell_type, note.contrast, outcome.workflow.name, "skipped", *[None] * 4, note.message)
            for note in self.study.notes
            if note.kind == "skipped"
            for outcome in self.outcomes[0]
        ]
        table = pd.DataFrame(rows, columns=[*KEY, "status", "tested", "up", "down", "called", "reason"])
        return table.astype(dict.fromkeys(["tested", "up", "down", "called"], "Int64"))

    @cached_property
    def notes(self) -> list[Note]:
        """What the workflows have to say, beyond the study's own notes."""
        notes, fdr = [], self.settings.fdr
        for outline, outcome in self:
            where = outline.cell_type, outline.contrast, outcome.workflow.name
            if outcome.status != "ok":
                notes.append(Note(outcome.status, outcome.reason, *where))
            if outcome.estimates:
                notes += [
                    Note("warning", text, *where)
                    for text in (*outcome.estimates.notes, *_lopsided(outcome, fdr))
                ]
        return notes


def _tally(outcome: Outcome, fdr: float) -> tuple[int | None, ...]:
    """Genes tested, called up, called down, and called in all: a joint test has no direction."""
    if outcome.estimates is None:
        return (None,) * 4
    called = outcome.estimates.effect[qvalues(outcome.estimates) < fdr]
    return (
        int((~np.isnan(outcome.estimates.log10_pvalue)).sum()),
        int((called > 0).sum()),
        int((called < 0).sum()),
        len(called),
    )


def _lopsided(outcome: Outcome, fdr: float) -> Iterator[str]:
    _, up, down, _ = (count or 0 for count in _tally(outcome, fdr))
    if up + down >= _LOPSIDED[0] and max(up, down) >= _LOPSIDED[1] * (up + down):
        yield (
            f"Nearly all calls go one way ({up:,} up, {down:,} down). That can be real, or come from "
            "a few genes that take a larger share of the reads on one side."
        )
