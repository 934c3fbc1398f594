"""Running a pseudobulk workflow on one cell type: one fit for each layout of its samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags
from scverdict.catalog import Workflow
from scverdict.core.design import Hypothesis
from scverdict.core.inquiry import Inquiry
from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.run.needs import check_installed, check_memory
from scverdict.run.observe import normalised, observe_sums
from scverdict.run.outcome import Outcome, Settings, attempt, checked
from scverdict.study.design.blocking import Layout, Layouts, is_balanced
from scverdict.study.gene_filter import testable_in

_ONE_RESPONSE = "Donors are blocked on, which takes them all to respond alike."
_Ask = Callable[[Hypothesis], Estimates]


def run_on_sums(inquiry: Inquiry, workflow: Workflow, settings: Settings) -> list[Outcome]:
    """Per hypothesis."""
    layouts = layouts_of(inquiry, settings)
    outcomes: dict[str, Outcome] = {}
    models: dict[tuple[Layout, str], list[Hypothesis]] = {}
    for hypothesis in inquiry.hypotheses:
        layout, status, reason, _ = attempt(
            partial(layout_for, layouts, hypothesis, workflow, settings), settings
        )
        if layout is None:
            outcomes[hypothesis.name] = Outcome(workflow, None, status, reason)
        else:
            # The papers filter the genes for each comparison, which makes each a model of its own.
            models.setdefault((layout, "" if workflow.adjusted else hypothesis.name), []).append(hypothesis)
    for (layout, _), hypotheses in models.items():
        found = _run_model(inquiry, layouts, layout, hypotheses, workflow, settings)
        outcomes |= zip((hypothesis.name for hypothesis in hypotheses), found, strict=True)
    return [outcomes[hypothesis.name] for hypothesis in inquiry.hypotheses]


def layouts_of(inquiry: Inquiry, settings: Settings) -> Layouts:
    by_name = settings.recipe.batches_by_name
    layouts = Layouts(inquiry.design, inquiry.summary.sums.sum(axis=1), by_name)
    return inquiry.known.setdefault((Layouts, by_name), layouts)


def layout_for(layouts: Layouts, hypothesis: Hypothesis, workflow: Workflow, settings: Settings) -> Layout:
    """The sums that the workflow tests, or `Skip` for any reason that is known before a fit."""
    for step in workflow.steps:
        check_installed(step, settings.engine)
    if layouts.design.cells_are_replicates:
        raise Skip("pseudobulk needs donors or batches as replicates")
    if not _fits_once(workflow, settings) and (hypothesis.is_joint or settings.min_log2fc):
        where = " under --engine r" if workflow.test.fit_function else ""
        raise Skip(
            f"it tests one effect against zero{where}, and takes neither a joint test nor --min-log2fc"
        )
    if not workflow.adjusted:
        return layouts.by_condition(hypothesis)
    repeated = layouts.repeated(hypothesis) if workflow.test.correlates_donors else None
    if repeated is None:
        return layouts.adjusted(hypothesis)
    try:
        blocked = layouts.adjusted(hypothesis)
    except Skip:
        return repeated
    return blocked if is_balanced(blocked) and len(blocked.donor) == len(repeated.donor) else repeated


def _fits_once(workflow: Workflow, settings: Settings) -> bool:
    return workflow.test.fit_function is not None and not (
        settings.engine == "r" and workflow.test.r_function
    )


def _run_model(
    inquiry: Inquiry,
    layouts: Layouts,
    layout: Layout,
    hypotheses: Sequence[Hypothesis],
    workflow: Workflow,
    settings: Settings,
) -> list[Outcome]:
    def fit() -> tuple[Flags, _Ask]:
        summary, asked = inquiry.summary, inquiry.hypotheses if workflow.adjusted else hypotheses
        genes = np.ones(len(summary.gene_rows), bool)
        if not inquiry.filtered:
            if (key := (settings.recipe, *(one.name for one in asked))) not in inquiry.known:
                inquiry.known[key] = testable_in(summary, layouts.of_all(asked), asked, settings.recipe)
            genes = inquiry.known[key]
        if not genes.any():
            raise Skip("no gene has enough counts in the compared samples")
        counts = csc_array(layout.sum(summary.sums[:, genes]))
        return genes, _asker(counts, layout, hypotheses, workflow, settings, inquiry.seed)

    fitted, status, reason, fitting = attempt(fit, settings)
    if fitted is None:
        return [Outcome(workflow, None, status, reason)] * len(hypotheses)
    gene_rows, ask = inquiry.summary.gene_rows[fitted[0]], fitted[1]

    def answer(hypothesis: Hypothesis) -> Estimates:
        notes = layout.notes if workflow.adjusted else ()
        if workflow.adjusted and layout.doubts(hypothesis):
            notes += (_ONE_RESPONSE,)
        return checked(ask(hypothesis), len(gene_rows), notes)

    answers = (attempt(partial(answer, hypothesis), settings) for hypothesis in hypotheses)
    return [
        Outcome(workflow, estimates, status, reason, seconds + fitting / len(hypotheses), gene_rows)
        for estimates, status, reason, seconds in answers
    ]


def _asker(
    counts: csc_array,
    layout: Layout,
    hypotheses: Sequence[Hypothesis],
    workflow: Workflow,
    settings: Settings,
    seed: int,
) -> _Ask:
    """A test that cannot be fitted once gets each hypothesis as its model's last term."""
    step, recipe = workflow.test, settings.recipe_of(workflow)
    check_memory(step, counts.shape, settings.engine, settings.memory)

    def observed(hypothesis: Hypothesis) -> Observations:
        sums = observe_sums(counts, layout.fixed(hypothesis), workflow, seed)
        return normalised(replace(sums, repeated=layout.repeated), workflow, settings.engine)

    if not _fits_once(workflow, settings):
        return lambda hypothesis: step.load(settings.engine)(observed(hypothesis), recipe)
    observations, (model, weights) = observed(hypotheses[0]), layout.model_for(hypotheses, workflow.adjusted)
    if len(hypotheses) > 1:
        observations = replace(observations, model=model, group=None)
    fitted = step.load_fit()(observations, recipe)
    return lambda hypothesis: fitted.test(weights(hypothesis), settings.min_log2fc)
