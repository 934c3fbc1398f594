"""All the questions, put to one study, and their tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from scverdict.arrays import Flags
from scverdict.catalog import DEFAULT
from scverdict.core.design import Hypothesis
from scverdict.core.summary import Summary
from scverdict.errors import Skip
from scverdict.infer import traits
from scverdict.infer.cell_numbers import proportions_in
from scverdict.infer.fitted import Fitted, from_their_zeros
from scverdict.infer.gene_sets import test_sets
from scverdict.infer.responses import comparable, patterns, response_size, test_differences
from scverdict.infer.subtype_sums import SubtypeSums
from scverdict.infer.subtypes import explained_by_mix
from scverdict.infer.variance import variance_shares
from scverdict.mixed import Effect, Fit
from scverdict.run.outcome import attempt
from scverdict.run.results import Results
from scverdict.score.gene_sets import GeneSets, Members
from scverdict.study.study import Note


@dataclass(frozen=True)
class Answers:
    #: By name. A question that does not apply to the study has no table.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    #: By a comparison's position, and then by a gene's row: the label whose mix explains that call.
    shifts: dict[int, dict[int, str]] = field(default_factory=dict)
    members: Members | None = None


def answer(
    results: Results, called: Flags, subtypes: Sequence[SubtypeSums], sets: GeneSets | None
) -> Answers:
    """`called` is comparisons × genes, as in genes.tsv."""
    asking = _Asking(results, called)
    asking.ask("proportions", asking.proportions)
    members = sets.match(results.study.genes) if sets else None
    by_contrast: dict[str, list[int]] = {}
    seen = set()
    for index, outline in enumerate(results.study.outlines):
        where = {"cell_type": outline.cell_type, "contrast": outline.contrast}
        if members:
            asking.ask("gene_sets", partial(asking.gene_sets, index, members), **where)
        if index not in asking.fitted:
            continue
        by_contrast.setdefault(outline.contrast, []).append(index)
        asking.ask("response_sizes", partial(asking.response_size, index), **where)
        own = [one for one in subtypes if one.part == outline.part and outline.contrast in one.shifted]
        asking.ask("subtypes", partial(asking.subtypes, index, own), **where)
        if outline.cell_type not in seen:
            seen.add(outline.cell_type)
            asking.ask("variance", partial(asking.variance, index), cell_type=outline.cell_type)
    for contrast, indices in by_contrast.items():
        indices = [indices[k] for k in comparable([asking.fitted[index] for index in indices])]
        if len(indices) > 1:
            asking.ask("responses", partial(asking.responses, indices), contrast=contrast)
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in asking.parts.items()}
    return Answers(tables, asking.notes, asking.shifts, members)


def _fitted(results: Results) -> Iterator[tuple[int, Fitted]]:
    """By the comparison's position, wherever Mixed gave a result with donors as the replicates."""
    alike: dict[str, dict[int, tuple[Fit, Hypothesis, Effect]]] = {}
    for index, (outline, outcomes) in enumerate(zip(results.study.outlines, results.outcomes, strict=True)):
        own = next(outcome for outcome in outcomes if outcome.workflow.name == DEFAULT)
        if own.fit and own.effect:
            alike.setdefault(outline.contrast, {})[index] = own.fit, outline.hypothesis, own.effect
    for parts in alike.values():
        for index, one in zip(
            parts, from_their_zeros(list(parts.values()), results.settings.reference), strict=True
        ):
            if one and traits.has_replicates(one.fit.design):
                yield index, one


class _Asking:
    def __init__(self, results: Results, called: Flags) -> None:
        self.study, self.settings, self.called = results.study, results.settings, called
        self.parts: dict[str, list[pd.DataFrame]] = {}
        self.notes: list[Note] = []
        self.shifts: dict[int, dict[int, str]] = {}
        self.summary: Callable[[int], Summary] = lru_cache(1)(
            lambda part: self.study.summary(self.study.cell_types[part].rows, squares=False)
        )
        self.fitted = dict(_fitted(results))

    def ask(self, name: str, question: Callable[[], Iterator[pd.DataFrame]], **where: str) -> None:
        """One answer's crash must not lose the others."""
        tables, status, reason, _ = attempt(lambda: list(question()), self.settings)
        if status != "ok":
            self.notes.append(Note(status, f"{name}.tsv has no rows for this: {reason}.", **where))
        for table in tables or ():
            self.keep(name, table, **where)

    def keep(self, name: str, table: pd.DataFrame, **where: str) -> None:
        table = table.rename(columns=lambda column: f"{column} (column)" if column in where else column)
        self.parts.setdefault(name, []).append(pd.concat([pd.DataFrame(where, table.index), table], axis=1))

    def proportions(self) -> Iterator[pd.DataFrame]:
        if self.study.samples["cell_type"].nunique() < 2 or self.study.samples["cells"].max() < 2:
            return
        tables = dict(proportions_in(self.study, self.study.labels, self.study.plan.questions))
        if not tables:
            raise Skip("it needs donors as replicates")
        for name in (question.name for question in self.study.plan.questions if question.name in tables):
            table = tables[name].reset_index(names="cell_type")
            table.insert(table.shape[1] - 1, "called", table["qvalue"] < self.settings.fdr)
            table.insert(1, "contrast", name)
            if len(table) > 2 and 2 * table["called"].sum() > len(table):
                message = "Most cell types' shares change, so each change is only relative to the others'."
                self.notes.append(Note("warning", message, contrast=name))
            yield table

    def gene_sets(self, index: int, members: Members) -> Iterator[pd.DataFrame]:
        outline, symbols = self.study.outlines[index], self.study.genes["symbol"].to_numpy()
        if index not in self.fitted:
            raise Skip(f"it needs a fit of {DEFAULT} with donors as replicates")
        table = test_sets(self.fitted[index], self.summary(outline.part), members)
        counts = {"sets": len(members.names), "sets_unmatched": len(members.names) - len(table)}
        counts |= {"members": members.n_names, "members_unmatched": members.n_unmatched}
        self.keep(
            "gene_set_matches", pd.DataFrame([counts]), cell_type=outline.cell_type, contrast=outline.contrast
        )
        if table.empty:
            return
        table["leading_genes"] = [" ".join(symbols[rows]) for rows in table.pop("leading")]
        table.insert(
            1, "direction", np.select([table["activity"] > 0, table["activity"] < 0], ["up", "down"], "")
        )
        table.insert(1, "unmatched", members.unmatched[table.index])
        table.insert(0, "gene_set", members.names[table.index])
        table.insert(0, "workflow", DEFAULT)
        yield table

    def response_size(self, index: int) -> Iterator[pd.DataFrame]:
        if not self.fitted[index].hypothesis.is_joint:
            yield pd.DataFrame([response_size(self.fitted[index])])

    def variance(self, index: int) -> Iterator[pd.DataFrame]:
        shares = variance_shares(self.fitted[index].fit, self.summary(self.study.outlines[index].part)).round(
            4
        )
        yield self.study.genes.join(shares, how="right", rsuffix=" (column)")

    def responses(self, indices: list[int]) -> Iterator[pd.DataFrame]:
        fitted = [self.fitted[index] for index in indices]
        names = np.array([self.study.outlines[index].cell_type for index in indices], object)
        table, effects = test_differences(fitted), np.full((len(fitted), len(self.study.genes)), np.nan)
        for row, one in zip(effects, fitted, strict=True):
            row[one.fit.gene_rows] = one.log2fc
        called, effects = self.called[indices][:, table.index], effects[:, table.index]
        places = {"up_in": effects > 0, "down_in": effects < 0, "changed_in": np.isnan(effects)}
        table = table.assign(
            most_different=np.append(names, "")[table["most_different"]],
            pattern=patterns(called.sum(axis=0), table["qvalue"].to_numpy() < self.settings.fdr),
            **{name: ["; ".join(names[own]) for own in (called & where).T] for name, where in places.items()},
        )
        yield self.study.genes.join(table, how="right").sort_values(["pvalue", "gene"])

    def subtypes(self, index: int, labels: list[SubtypeSums]) -> Iterator[pd.DataFrame]:
        """A gene that several labels explain is flagged with the one that explains the most genes."""
        outline, fitted, calls = self.study.outlines[index], self.fitted[index], int(self.called[index].sum())
        asked = np.flatnonzero(self.called[index, fitted.fit.gene_rows])
        found = [
            (
                one,
                fitted.fit.gene_rows[asked[explained_by_mix(fitted, self.summary(outline.part), one, asked)]],
            )
            for one in (labels if len(asked) else ())
        ]
        for one, genes in sorted(found, key=lambda pair: -len(pair[1])):
            flagged = self.shifts.setdefault(index, {})
            if new := [gene for gene in genes.tolist() if gene not in flagged]:
                flagged |= dict.fromkeys(new, one.label)
                subtype = one.shifted[outline.contrast]
                message = (
                    f"A shift of subtypes explains {len(new):,} of the {calls:,} called genes, which are "
                    f"flagged: the share of {subtype!r} in column {one.label!r} changes. To compare like "
                    f"with like, add {one.label!r} as a covariate."
                )
                self.notes.append(Note("warning", message, outline.cell_type, outline.contrast))
                yield pd.DataFrame(
                    [{"label": one.label, "subtype": subtype, "calls": calls, "explained": len(new)}]
                )
