"""All that an analysis found, as tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from scverdict.infer.answers import Answers, answer
from scverdict.infer.subtype_sums import SubtypeSums
from scverdict.options import Options
from scverdict.run.genes import GeneTable
from scverdict.run.results import Results
from scverdict.score.gene_sets import GeneSets
from scverdict.study.study import Note, Study
from scverdict.verdict.answer_checks import checked
from scverdict.verdict.audition import Audition
from scverdict.verdict.choice import Choice
from scverdict.verdict.flags import flagged_block, flags_of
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
    def gene_table(self) -> GeneTable:
        withheld = {index for index, verdict in enumerate(self.verdicts) if verdict == "fail"}
        return GeneTable(self.fits, self.chosen, withheld)

    @cached_property
    def verdicts(self) -> list[str]:
        """The chosen workflow's, per comparison."""
        return list(self.verdict.loc[self.verdict["chosen"], "verdict"])

    @cached_property
    def answers(self) -> Answers:
        return checked(answer(self.fits, self.gene_table.called, self.subtype_sums, self.sets), self.fits)

    @cached_property
    def _flags(self) -> list[dict[int, list[str]]]:
        return flags_of(self.gene_table, self.answers.shifts)

    def gene_block(self, index: int) -> pd.DataFrame:
        """A comparison's part of genes.tsv, indexed by the rows of `Study.genes`."""
        block = flagged_block(self.gene_table, index, self._flags[index])
        block["verdict"] = self.verdicts[index]
        return block.take(self.fits.order(self.gene_table.outcome(index), by_priority=True))

    def gene_blocks(self) -> Iterator[pd.DataFrame]:
        return map(self.gene_block, range(len(self.study.outlines)))

    @cached_property
    def genes(self) -> pd.DataFrame:
        """genes.tsv."""
        return pd.concat(self.gene_blocks(), ignore_index=True)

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
