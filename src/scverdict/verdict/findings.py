"""All that an analysis found, as tables and in words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scverdict.catalog import FAMILIAR
from scverdict.options import Options
from scverdict.run.genes import genes_table
from scverdict.run.results import Results
from scverdict.stats.fdr import ALPHA
from scverdict.study.study import Note, Study
from scverdict.verdict.audition import Audition
from scverdict.verdict.choice import Choice
from scverdict.verdict.flags import with_flags
from scverdict.verdict.leaderboard import LOST, leaderboard
from scverdict.verdict.sample_checks import SampleChecks


@dataclass(frozen=True, repr=False)
class Findings:
    options: Options
    fits: Results
    #: Per comparison; None where a scheduler lost the task.
    auditions: list[Audition | None]
    choice: Choice
    checks: SampleChecks
    #: By name: how the workflows agree with each other, and with any known genes, gene sets and bulk data.
    evaluation: dict[str, pd.DataFrame]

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
        return leaderboard(self.fits, self.auditions, self.chosen)

    @cached_property
    def gene_blocks(self) -> list[pd.DataFrame]:
        """Per comparison, its part of genes.tsv, indexed by the rows of `Study.genes`."""
        withheld = np.flatnonzero(self.verdict.loc[self.verdict["chosen"], "verdict"] == "fail").tolist()
        table = with_flags(genes_table(self.fits, self.chosen, withheld), self.study, self.auditions)
        size = len(self.study.genes)
        blocks = (table.iloc[start : start + size] for start in range(0, len(table), size))
        return [self.fits.ranked(block.reset_index(drop=True)) for block in blocks]

    @cached_property
    def genes(self) -> pd.DataFrame:
        """genes.tsv."""
        return pd.concat(self.gene_blocks, ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per comparison: the chosen workflow's verdict and calls, and what they mean."""
        chosen = self.verdict[self.verdict["chosen"]].reset_index(drop=True)
        status = self.fits.status.query("workflow == @self.chosen").reset_index(drop=True)[: len(chosen)]
        rows = [
            {
                "tested": int(block["pvalue"].notna().sum()),
                "up": int((block["called"] & (block["effect"] > 0)).sum()),
                "down": int((block["called"] & (block["effect"] < 0)).sum()),
                "detectable_log2fc": block["detectable_log2fc"].dropna().median(),
                "meaning": _meaning(block, self.chosen, verdict, state),
            }
            for block, verdict, state in zip(
                self.gene_blocks, chosen["verdict"], status["status"], strict=True
            )
        ]
        return pd.concat([chosen[["cell_type", "contrast", "verdict", "reason"]], pd.DataFrame(rows)], axis=1)

    @property
    def headline(self) -> str:
        verdicts = self.summary["verdict"].value_counts()
        words = {"pass": "passed", "undetermined": "could not be judged", "fail": "failed"}
        found = {words[verdict]: verdicts[verdict] for verdict in words if verdict in verdicts}
        calls = int((self.summary["up"] + self.summary["down"]).sum())
        outcome, genes = "".join(found), f"{calls:,} {'gene' if calls == 1 else 'genes'} at q < {ALPHA}"
        if len(self.summary) > 1:
            outcome = " and ".join(f"{word} in {count}" for word, count in found.items())
            outcome, genes = f"{outcome} of {len(self.summary)} comparisons", f"{genes}, summed over them"
        text = f"{self.chosen} was chosen because {self.choice.reason}."
        text += f" In the audition it {outcome}. It calls {genes}."
        if self.study.exploratory:
            text += " Where cells were taken as replicates, the results are exploratory."
        return text

    @cached_property
    def later_notes(self) -> list[Note]:
        """What there is to say beyond the study's own notes."""
        lost = [
            Note("failed", LOST, outline.cell_type, outline.contrast)
            for outline, audition in zip(self.study.outlines, self.auditions, strict=True)
            if audition is None
        ]
        return [*self.checks.notes, *self.fits.notes, *lost]

    @property
    def notes(self) -> list[Note]:
        return [*self.study.notes, *self.later_notes]

    @property
    def failed(self) -> bool:
        return any(note.kind == "failed" for note in self.later_notes)


def _meaning(genes: pd.DataFrame, chosen: str, verdict: str, status: str) -> str:
    if status != "ok":
        return f"{chosen} {'was skipped' if status == 'skipped' else 'failed'} here, so there is no result."
    if verdict == "fail":
        return f"{chosen} failed the audition here, so no gene is called."
    called, familiar = genes["called"], genes["edger_qvalue"] < ALPHA
    sentences = ["No gene is called, which does not show that none changes."]
    if called.any():
        sentences = [f"{chosen} calls {called.sum():,} of {genes['pvalue'].count():,} tested genes."]
    if chosen != FAMILIAR and (called | familiar).any() and genes["edger_qvalue"].count():
        sentences.append(
            f"{FAMILIAR} calls {familiar.sum():,}; the two lists share {(called & familiar).sum():,}."
        )
    if len(detectable := genes["detectable_log2fc"].dropna()):
        sentences.append(
            "The smallest effect that this study would find 4 times in 5 is a log2 fold change of "
            f"{detectable.median():.2g} for a typical gene, and {detectable.quantile(0.1):.2g} for the "
            "best-measured tenth."
        )
    return " ".join(sentences)
