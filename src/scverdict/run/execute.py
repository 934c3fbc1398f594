"""Running the branches of the plan on one comparison."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from scverdict.catalog import Step, Workflow
from scverdict.combine.batch_fits import BatchFits
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.de.estimates import Estimates
from scverdict.errors import NeedsMemory, Skip
from scverdict.recipes import STANDARD, Recipe
from scverdict.run.needs import check_batches, check_installed, check_memory
from scverdict.run.observe import by_batch, normalised, observe
from scverdict.run.plan import Branch, branches
from scverdict.study.comparison import Comparison

log = logging.getLogger(__name__)

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True)
class Settings:
    recipe: Recipe = STANDARD
    engine: str = "native"
    #: A scheduler's allocation in bytes. With one, a lack of memory is raised for it to retry with more.
    memory: int | None = None


@dataclass(frozen=True)
class Shared:
    """The result of a branch's shared step."""

    product: Correction | BatchFits | None = None
    status: Status = "ok"
    reason: str = ""
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """One workflow's result on one comparison. `cpu_seconds` includes the steps that it shares."""

    workflow: Workflow
    estimates: Estimates | None
    status: Status = "ok"
    reason: str = ""
    cpu_seconds: float = 0.0


def run_workflows(
    comparison: Comparison,
    workflows: Iterable[Workflow],
    recipe: Recipe = STANDARD,
    engine: str = "native",
    starting: Callable[[str], None] = lambda description: None,
) -> list[Outcome]:
    """Outcomes in the order of `workflows`; `starting` hears of each one as it begins."""
    rows, settings = list(workflows), Settings(recipe, engine)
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
    return Shared(*_attempt(lambda: compute(comparison, branch.workflows[0], settings), settings))


def run_workflow(comparison: Comparison, workflow: Workflow, shared: Shared, settings: Settings) -> Outcome:
    if shared.status != "ok":
        return Outcome(workflow, None, shared.status, shared.reason)
    estimates, status, reason, seconds = _attempt(
        lambda: _finish(comparison, workflow, shared.product, settings), settings
    )
    return Outcome(workflow, estimates, status, reason, shared.cpu_seconds + seconds)


def _attempt(compute: Callable[[], Any], settings: Settings) -> tuple[Any, Status, str, float]:
    """One workflow's crash must not lose the others."""
    start = time.process_time()
    try:
        return compute(), "ok", "", time.process_time() - start
    except Exception as error:
        if settings.memory is not None and isinstance(error, NeedsMemory | MemoryError):
            raise
        if isinstance(error, Skip):
            return None, "skipped", str(error), 0.0
        log.debug("A workflow failed", exc_info=True)
        return None, "failed", f"{type(error).__name__}: {error}", 0.0


def _call(step: Step, observations: Observations, workflow: Workflow, settings: Settings) -> Any:
    check_memory(step, observations.counts.shape, settings.engine, settings.memory)
    recipe = STANDARD if workflow.package_defaults else settings.recipe
    return step.load(settings.engine)(observations, recipe)


def checked_input(comparison: Comparison, workflow: Workflow, settings: Settings) -> Observations:
    """The workflow's input, or `Skip` for any reason that is known before a fit."""
    for step in workflow.steps:
        check_installed(step, settings.engine)
    observations = observe(comparison, workflow)
    check_batches(workflow, observations)
    return observations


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
    if len(estimates.effect) != len(estimates.log10_pvalue) or len(estimates.effect) != len(
        comparison.gene_rows
    ):
        raise ValueError("the test did not return one effect and one p-value per gene")
    shared_notes = product.notes if product else ()
    return replace(estimates, notes=tuple(dict.fromkeys(shared_notes + estimates.notes)))
