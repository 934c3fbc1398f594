"""Running the branches of the plan on one comparison."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scverdict.catalog import Step, Workflow
from scverdict.combine.batch_fits import BatchFits
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.de.estimates import Estimates
from scverdict.recipes import STANDARD, Recipe
from scverdict.run.needs import check_memory, check_on_cells
from scverdict.run.observe import by_batch, normalised, observe
from scverdict.run.outcome import Outcome, Settings, Status, attempt, checked
from scverdict.run.plan import Branch, branches
from scverdict.run.samples import run_on_samples
from scverdict.study.comparison import Comparison


@dataclass(frozen=True)
class Shared:
    """The result of a branch's shared step."""

    product: Correction | BatchFits | None = None
    status: Status = "ok"
    reason: str = ""
    cpu_seconds: float = 0.0


def run_workflows(
    comparison: Comparison, workflows: Iterable[Workflow], recipe: Recipe = STANDARD, engine: str = "native"
) -> list[Outcome]:
    """`run_comparison` with the usual settings."""
    return run_comparison(comparison, workflows, Settings(recipe, engine))


def run_comparison(
    comparison: Comparison,
    workflows: Iterable[Workflow],
    settings: Settings,
    starting: Callable[[str], None] = lambda description: None,
) -> list[Outcome]:
    """On the comparison's genes and in the order of `workflows`; `starting` hears of each as it begins."""
    rows = list(workflows)
    outcomes = {}
    for branch in branches(rows):
        shared = None
        for row in branch.workflows:
            starting(f"{comparison.cell_type}: {row.name}")
            shared = shared or run_shared(comparison, branch, settings)
            outcomes[row.name] = run_workflow(comparison, row, shared, settings)
    return [outcomes[row.name] for row in rows]


def run_shared(comparison: Comparison, branch: Branch, settings: Settings) -> Shared:
    if branch.shares == "nothing":
        return Shared()
    compute = _correct if branch.shares == "correction" else _fit_batches
    return Shared(*attempt(lambda: compute(comparison, branch.workflows[0], settings), settings))


def run_workflow(comparison: Comparison, workflow: Workflow, shared: Shared, settings: Settings) -> Outcome:
    if workflow.on_samples:
        ((outcome,),) = run_on_samples([comparison.inquiry], workflow, settings)
        return outcome.on_genes(comparison.gene_rows)
    if shared.status != "ok":
        return Outcome(workflow, None, shared.status, shared.reason)
    estimates, status, reason, seconds = attempt(
        lambda: _finish(comparison, workflow, shared.product, settings), settings
    )
    return Outcome(workflow, estimates, status, reason, shared.cpu_seconds + seconds, comparison.gene_rows)


def _call(step: Step, observations: Observations, workflow: Workflow, settings: Settings) -> Any:
    check_memory(step, observations.counts.shape, settings.engine, settings.memory)
    return step.load(settings.engine)(observations, settings.recipe_of(workflow))


def checked_input(comparison: Comparison, workflow: Workflow, settings: Settings) -> Observations:
    """The workflow's input, or `Skip` for any reason that is known before a fit."""
    check_on_cells(comparison, workflow, settings)
    return observe(comparison, workflow)


def _correct(comparison: Comparison, workflow: Workflow, settings: Settings) -> Correction:
    step = workflow.correction or workflow.weights
    assert step is not None
    # The result serves every workflow of the branch, so it must not depend on the first one's test.
    source = replace(workflow, test=step, adjusted=False, detection_rate=False)
    cells = checked_input(comparison, source, settings)
    cells = normalised(cells, workflow, settings.engine)
    if not settings.recipe.corrections_see_groups:
        cells = replace(cells, group=None)
    correction: Correction = _call(step, cells, workflow, settings)
    return correction


def _fit_batches(comparison: Comparison, workflow: Workflow, settings: Settings) -> BatchFits:
    cells = checked_input(comparison, workflow, settings)
    fits: list[Estimates] = []
    detected = []
    for batch in by_batch(cells):
        fits.append(_call(workflow.test, normalised(batch, workflow, settings.engine), workflow, settings))
        detected.append(np.diff(batch.counts.indptr))
    notes = [note for fit in fits for note in fit.notes]
    if left_out := cells.batch.max() + 1 - len(fits):
        notes.append(f"{left_out} batches with too few cells of one condition take no part.")
    unknown = np.full(cells.counts.shape[1], np.nan)
    return BatchFits(
        effect=np.array([fit.effect for fit in fits]),
        effect_scale=fits[0].effect_scale,
        standard_error=np.array(
            [unknown if fit.standard_error is None else fit.standard_error for fit in fits]
        ),
        log10_pvalue=np.array([fit.log10_pvalue for fit in fits]),
        detected_cells=np.array(detected, float),
        notes=tuple(dict.fromkeys(notes)),
    )


def _finish(
    comparison: Comparison, workflow: Workflow, product: Correction | BatchFits | None, settings: Settings
) -> Estimates:
    estimates: Estimates
    if isinstance(product, BatchFits):
        assert workflow.combination is not None
        estimates = workflow.combination.load(settings.engine)(product)
    else:
        observations = checked_input(comparison, workflow, settings)
        if product is not None and workflow.correction:
            observations = replace(observations, corrected=product.values)
        else:
            observations = normalised(observations, workflow, settings.engine)
        if product is not None and workflow.weights:
            observations = replace(observations, weights=product.weights)
        estimates = _call(workflow.test, observations, workflow, settings)
    return checked(estimates, len(comparison.gene_rows), product.notes if product else ())
