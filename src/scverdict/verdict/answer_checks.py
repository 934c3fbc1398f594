"""The audition of gene sets and proportions: how often is anything called under random labels?"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from scverdict import mixed
from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError, Skip
from scverdict.infer.answers import Answers
from scverdict.infer.cell_numbers import proportions_in
from scverdict.infer.fitted import from_their_zeros
from scverdict.infer.gene_sets import SMALLEST_SET, test_sets
from scverdict.run.outcome import attempt
from scverdict.run.results import Results
from scverdict.score.gene_sets import Members
from scverdict.study.study import Note
from scverdict.verdict.bounds import lower_bound, upper_bound
from scverdict.verdict.trials import LEAST_COUNTS, Trials, plan_trials

#: The trials after which a verdict is sought.
_LOOKS = (12, 24, 32)
#: In multiples of --fdr, the share of trials with a call: a test fails above the first, and passes below the
#: second. A closer bound would take hundreds of trials.
_FAILS_ABOVE, _PASSES_BELOW, _LEAST_FDR = 2, 5, 0.05
#: A trial has whole sets up to so many genes, and so many other genes.
_SET_GENES, _OTHER_GENES = 600, 400
_QVALUES = ["qvalue", "competitive_qvalue"]


def checked(answers: Answers, results: Results) -> Answers:
    """With the table answer_checks. Where a test fails, it calls nothing."""
    tables, notes, rows = dict(answers.tables), list(answers.notes), []
    questions: dict[str, Callable[[Trials, int], Floats]] = {"proportions": _least_of_proportions}
    if answers.members:
        questions["gene_sets"] = partial(_least_of_sets, answers.members)
    questions = {name: trial for name, trial in questions.items() if name in tables}
    for trials in plan_trials(results.study, results.settings) if questions else ():
        contrasts = list(dict.fromkeys(results.study.outlines[k].contrast for k in sorted(trials.outlines)))
        for name, trial in questions.items():
            question, table = name.replace("_", " "), tables[name]
            found, status, reason, _ = attempt(partial(_judged, trials, trial), results.settings)
            if status != "ok":
                notes.append(Note(status, f"The check of {question} stopped: {reason}."))
            splits, with_calls, verdict = found or (0, 0, "undetermined")
            rows += [(question, contrast, splits, with_calls, verdict) for contrast in contrasts]
            if verdict == "fail":
                tables[name] = _withheld(table, contrasts)
                message = (
                    f"With the labels dealt at random, the test of {question} called something in "
                    f"{with_calls} of {splits} trials. So its q-values are left out."
                )
                notes += [Note("warning", message, contrast=contrast) for contrast in contrasts]
    if rows:
        columns = ["question", "contrast", "splits", "splits_with_calls", "verdict"]
        tables["answer_checks"] = pd.DataFrame(rows, columns=columns)
    return replace(answers, tables=tables, notes=notes)


def _judged(trials: Trials, trial: Callable[[Trials, int], Floats]) -> tuple[int, int, str]:
    """A trial gives the least q-value of each of its tests, and the test with the most calls is judged.

    There are no more trials than ways to deal the labels, since a repeat would be no new evidence.
    """
    if trials.obstacle:
        return 0, 0, "undetermined"
    fdr, calls = max(trials.settings.fdr, _LEAST_FDR), []
    relabeller = trials.relabeller(trials.cast(rng := trials.random("relabelled", 0)))
    dealt = (relabeller.draw(rng).variables[relabeller.column] for _ in range(_LOOKS[-1]))
    ways = len({pd.factorize(column)[0].tobytes() for column in dealt})
    worst = np.empty(0)
    for number in range(ways):
        # A trial may lack the donors, or the unchanged genes, to be tested at all.
        with suppress(Skip, InputError):
            calls.append(trial(trials, number) < fdr)
            worst = max(np.array(calls, float).T, key=np.sum)
        if len(worst) in _LOOKS or number == ways - 1:
            if lower_bound(worst) > _FAILS_ABOVE * fdr:
                return len(worst), int(worst.sum()), "fail"
            if upper_bound(worst) < min(_PASSES_BELOW * fdr, 1):
                return len(worst), int(worst.sum()), "pass"
    return len(worst), int(worst.sum()), "undetermined"


def _withheld(table: pd.DataFrame, contrasts: list[str]) -> pd.DataFrame:
    table, rows = table.copy(), table["contrast"].isin(contrasts)
    table.loc[rows, table.columns.intersection(_QVALUES)] = np.nan
    return table.assign(called=table["called"] & ~rows) if "called" in table else table


def _least_of_proportions(trials: Trials, number: int) -> Floats:
    question, labels = trials.relabelled(number)
    for _, table in proportions_in(trials.study, labels, [question]):
        return np.asarray(table[["qvalue"]].min())
    raise Skip("these labels cannot be tested")


def _least_of_sets(members: Members, trials: Trials, number: int) -> Floats:
    """In one cell type, from which the real effects have been thinned out."""
    rng = trials.random("relabelled", number)
    outline = trials.study.outlines[trials.cast(rng, most_types=1).outlines[0]]
    seen = np.flatnonzero(trials.excerpts.gene_totals(outline) >= LEAST_COUNTS)
    sets, genes = _some_sets(members, seen, rng)
    (inquiry,) = trials.unchanged(number, trials.with_reference(genes), most_types=1).inquiries
    fit = mixed.fit(inquiry.summary, inquiry.design)
    (effect,) = fit.estimate(inquiry.hypotheses)
    (fitted,) = from_their_zeros([(fit, inquiry.hypotheses[0], effect)], trials.settings.reference)
    if fitted is None:
        raise Skip("there is no zero")
    table = test_sets(fitted, inquiry.summary, sets)
    if table.empty:
        raise Skip("no set has enough genes")
    return np.asarray(table[_QVALUES].min())


def _some_sets(members: Members, seen: Ints, rng: np.random.Generator) -> tuple[Members, Ints]:
    weights = members.weights[:, seen]
    size = np.diff(weights.indptr)
    order = rng.permutation(np.flatnonzero(size >= SMALLEST_SET))
    chosen = order[: np.searchsorted(np.cumsum(size[order]), _SET_GENES) + 1]
    genes = np.union1d(seen[weights[chosen].indices], rng.permutation(seen)[:_OTHER_GENES])
    return replace(members, weights=members.weights[chosen]), genes
