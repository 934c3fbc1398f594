"""All that an analysis found, as tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scverdict.infer.answers import Answers, answer
from scverdict.infer.subtype_sums import SubtypeSums
from scverdict.options import Options
from scverdict.run.genes import genes_table
from scverdict.run.results import Results
from scverdict.score.gene_sets import GeneSets
from scverdict.study.study import Note, Study
from scverdict.verdict.answer_checks import checked
from scverdict.verdict.audition import Audition
from scverdict.verdict.choice import Choice
from scverdict.verdict.flags import with_flags
from scverdict.verdict.leaderboard import CRASHED, leaderboard
from scverdict.verdict.sample_checks import SampleChecks


@dataclass(frozen=True, repr=False)
class Findings:
    options: Options
    fits: Results
    audition: Audition
    choice: Choice
    checks: SampleChecks
    #: By name: how the workflows agree with each other, and with any known genes, gene sets and bulk data.
    scores: dict[str, pd.DataFrame]
    subtype_sums: list[SubtypeSums]
    sets: GeneSets | None

    @property
    def study(self) -> Study:
        return self.fits.study

    @property
    def chosen(self) -> str:
        return self.choice.workflow

    @property
    def results(self) -> pd.DataFrame:
        """results.tsv.gz."""
        return self.fits.table

    @cached_property
    def verdict(self) -> pd.DataFrame:
        """verdict.tsv."""
        return leaderboard(self.fits, self.audition, self.chosen)

    @cached_property
    def _unflagged(self) -> pd.DataFrame:
        withheld = np.flatnonzero(self.verdict.loc[self.verdict["chosen"], "verdict"] == "fail").tolist()
        return genes_table(self.fits, self.chosen, withheld)

    @cached_property
    def answers(self) -> Answers:
        called = self._unflagged["called"].to_numpy().reshape(len(self.study.outlines), -1)
        return checked(answer(self.fits, called, self.subtype_sums, self.sets), self.fits)

    @cached_property
    def gene_blocks(self) -> list[pd.DataFrame]:
        """Per comparison, its part of genes.tsv, indexed by the rows of `Study.genes`."""
        table = with_flags(self._unflagged, self.fits, self.answers.shifts)
        size = len(self.study.genes)
        blocks = (table.iloc[start : start + size] for start in range(0, len(table), size))
        verdicts = self.verdict.loc[self.verdict["chosen"], "verdict"]
        chosen = (outcome for _, outcome in self.fits if outcome.workflow.name == self.chosen)
        return [
            block.reset_index(drop=True).assign(verdict=verdict).take(self.fits.order(outcome))
            for block, verdict, outcome in zip(blocks, verdicts, chosen, strict=True)
        ]

    @cached_property
    def genes(self) -> pd.DataFrame:
        """genes.tsv."""
        return pd.concat(self.gene_blocks, ignore_index=True)

    @cached_property
    def later_notes(self) -> list[Note]:
        """What there is to say beyond the study's own notes."""
        lost = [
            Note("failed", f"{CRASHED}: {cause}.", workflow=name) for name, cause in self.audition.crashes
        ]
        return [*self.checks.notes, *self.fits.notes, *self.answers.notes, *lost]

    @property
    def notes(self) -> list[Note]:
        return [*self.study.notes, *self.later_notes]

    @property
    def failed(self) -> bool:
        return any(note.kind == "failed" for note in self.later_notes)
