"""genes.tsv: the chosen workflow's genes, with what a reader needs to weigh each one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.catalog import DEFAULT, FAMILIAR
from scverdict.core.fixed_design import REFERENCE, TARGET
from scverdict.de.estimates import Estimates, t_interval
from scverdict.run.outcome import Outcome
from scverdict.run.results import Results, qvalues
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.study.study import Outline, Study, pool

WITHHELD = "not called: the workflow failed the audition here"


@dataclass(frozen=True)
class GeneTable:
    """It is made a comparison at a time, from the outcomes, since most of its rows have no result."""

    results: Results
    chosen: str
    #: The positions of the comparisons that call no gene.
    withheld: Collection[int] = ()

    def outcome(self, index: int, name: str | None = None) -> Outcome:
        return next(one for one in self.results.outcomes[index] if one.workflow.name == (name or self.chosen))

    def _with_estimates(self) -> Iterator[tuple[int, Ints, Estimates]]:
        for index in range(len(self.results.outcomes)):
            if index not in self.withheld and (estimates := (outcome := self.outcome(index)).estimates):
                yield index, outcome.gene_rows, estimates

    @cached_property
    def called(self) -> Flags:
        """Comparisons × genes."""
        called = np.zeros((len(self.results.outcomes), len(self.results.study.genes)), bool)
        for index, rows, estimates in self._with_estimates():
            called[index, rows] = qvalues(estimates) < self.results.settings.fdr
        return called

    @cached_property
    def _over_cell_types(self) -> dict[int, Floats]:
        """By comparison: Benjamini-Hochberg's q-values over its contrast in all cell types."""
        alike: dict[str, dict[int, Floats]] = {}
        for index, _, estimates in self._with_estimates():
            pvalues = 10.0 ** np.minimum(estimates.log10_pvalue, 0)
            alike.setdefault(self.results.study.outlines[index].contrast, {})[index] = pvalues
        found: dict[int, Floats] = {}
        for own in alike.values():
            joined = benjamini_hochberg(np.concatenate(list(own.values())))
            found |= zip(own, np.split(joined, np.cumsum(list(map(len, own.values())))[:-1]), strict=True)
        return found

    def fold_change(self, index: int) -> Floats:
        """3 × genes: the log2 fold change and its 95% interval; Mixed's if the chosen one has none."""
        table = np.full((3, len(self.results.study.genes)), np.nan)
        for outcome in (self.outcome(index), self.outcome(index, DEFAULT)):
            if (found := _fold_change(outcome.estimates)) is not None:
                table[:, outcome.gene_rows] = found
                break
        return table

    def block(self, index: int) -> pd.DataFrame:
        """One comparison's rows, in the input's gene order."""
        outline, outcome, familiar = (
            self.results.study.outlines[index],
            self.outcome(index),
            self.outcome(index, FAMILIAR),
        )
        columns, own, edger = (
            self.results.gene_columns(outline, outcome),
            outcome.estimates,
            familiar.estimates,
        )

        def spread(values: Floats | None, source: Outcome = outcome) -> Floats:
            column = np.full(self.called.shape[1], np.nan)
            if values is not None:
                column[source.gene_rows] = values
            return column

        if withheld := index in self.withheld:
            columns["qvalue"] = spread(None)
            columns["status"][columns["status"] == "ok"] = WITHHELD
        alone = (
            columns["qvalue"] if own is None or own.own_qvalue is None or withheld else spread(own.own_qvalue)
        )
        expression = _expression(self.results.study, outline)
        one_sided = (expression["detected_reference"] == 0) != (expression["detected_target"] == 0)
        return pd.DataFrame(
            {
                **columns,
                **dict(zip(("log2fc", "log2fc_low", "log2fc_high"), self.fold_change(index), strict=True)),
                "log2fc_shrunken": spread(own.shrunken_effect if own else None),
                "qvalue_own": alone,
                "qvalue_all_cell_types": spread(self._over_cell_types.get(index)),
                **expression,
                "called": self.called[index],
                "flags": np.array(["", "zero in one group"], object)[one_sided * 1],
                "edger_log2fc": spread(edger.effect if edger else None, familiar),
                "edger_qvalue": spread(qvalues(edger) if edger else None, familiar),
            }
        )


def _fold_change(estimates: Estimates | None) -> Floats | None:
    if estimates is None or estimates.effect_scale != "log2fc":
        return None
    interval = estimates.interval
    if interval is None and estimates.standard_error is not None:
        interval = t_interval(estimates.effect, estimates.standard_error)
    return None if interval is None else np.vstack([estimates.effect, interval.T])


def _expression(study: Study, outline: Outline) -> dict[str, Floats]:
    """The mean count per cell, and the share of cells on each side that detect the gene."""
    cells, side = outline.design.samples["cells"].to_numpy(), outline.side
    compared = outline.compared

    def per_cell(table: csr_array | None, members: Flags | None) -> Floats:
        if table is None or members is None:
            return np.full(len(study.genes), np.nan)
        return np.asarray(pool(table, members - 1, outline.rows)[0] / cells[members].sum())

    return {
        "mean_expression": per_cell(study.sums, compared),
        "detected_reference": per_cell(study.detected, None if side is None else side == REFERENCE),
        "detected_target": per_cell(study.detected, None if side is None else side == TARGET),
    }
