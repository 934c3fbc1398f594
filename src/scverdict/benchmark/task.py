"""Running one task: every workflow on every replicate of a scenario, scored."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from scverdict import catalog
from scverdict.arrays import Floats
from scverdict.benchmark.cost import megabytes_in_use, warm_up, with_peak_memory
from scverdict.benchmark.data_sets import DataSet, RealData, data_set, seed_of
from scverdict.benchmark.plan import Task
from scverdict.benchmark.profile import profile
from scverdict.benchmark.store import Store, workflow_key
from scverdict.catalog import Workflow
from scverdict.correct.correction import Correction
from scverdict.errors import NeedsMemory, Skip
from scverdict.recipes import RECIPES, Recipe
from scverdict.run.execute import Shared, run_shared, run_workflow
from scverdict.run.outcome import Outcome, Settings
from scverdict.run.plan import Branch, branches
from scverdict.score.distortion import correction_distortion
from scverdict.score.truth import Calls, li_scores, null_counts, precision_at, truth_scores

#: The best that a score can be, and what as many calls give by chance.
ORACLE, SHUFFLED = CONTROLS = ("Oracle", "Shuffled")
RECALLS = np.arange(1, 21) / 20

#: Plain data that JSON can hold.
Entry = dict[str, Any]


def run_task(
    task: Task,
    real: RealData,
    store: Path | None = None,
    memory: int | None = None,
    starting: Callable[[str], None] = lambda description: None,
) -> list[Entry]:
    """One record per replicate. What the folder `store` holds is not computed again, and the rest is added.

    `memory` is a scheduler's allocation in bytes; with one, a lack of memory is raised for it to retry.
    """
    workflows = {workflow_key(row, task.engine): row for row in catalog.select(task.workflows)}
    records = []
    for replicate in range(1, task.scenario.replicates + 1):
        starting(task.scenario.name)
        record = {"scenario": task.scenario.name, "replicate": replicate}
        try:
            records.append(
                record | _replicate(task, replicate, workflows, real, Store(store, task, replicate), memory)
            )
        except Skip as reason:
            results = {row.name: {"status": "skipped", "reason": str(reason)} for row in workflows.values()}
            records.append(record | {"about": {"figures": {}, "notes": []}, "results": results})
    return records


def _replicate(
    task: Task,
    replicate: int,
    workflows: dict[str, Workflow],
    real: RealData,
    store: Store,
    memory: int | None,
) -> Entry:
    detailed = task.detailed and replicate == 1

    def stored(key: str) -> bool:
        return key in store.entries and store.entries[key]["detailed"] >= detailed

    key_of = {row.name: key for key, row in workflows.items()}
    missing = [row for key, row in workflows.items() if not stored(key)]
    unsettled = {}
    if missing or not stored("about"):
        seed = seed_of(task.scenario, replicate, task.seed)
        data = data_set(task.scenario, seed, task.recipe, task.engine, real)
        if not stored("about"):
            controls = dict(_controls(data.truth, seed))
            store.add("about", profile(data, detailed) | {"controls": controls, "detailed": detailed})
        settings = Settings(RECIPES[task.recipe], task.engine, memory)
        warm_up(missing, settings.recipe, settings.engine)
        for branch in branches(missing):
            for name, entry in _run_branch(data, branch, settings, detailed):
                if entry.pop("settled"):
                    store.add(key_of[name], entry)
                else:
                    unsettled[name] = entry
    about = store.entries["about"]
    results = {name: unsettled.get(name) or store.entries[key] for name, key in key_of.items()}
    return {"about": about, "results": results | about["controls"]}


def _run_branch(
    data: DataSet, branch: Branch, settings: Settings, detailed: bool
) -> Iterator[tuple[str, Entry]]:
    """A crash or a lack of memory is not settled: the next run tries again."""
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    bounded = replace(settings, memory=settings.memory or free)
    shared, before = None, megabytes_in_use()
    for row in branch.workflows:
        try:
            if shared is None:
                shared, shared_peak = with_peak_memory(run_shared, data.comparison, branch, bounded)
            outcome, peak = with_peak_memory(run_workflow, data.comparison, row, shared, bounded)
        except (NeedsMemory, MemoryError) as error:
            if settings.memory is not None:
                raise
            yield row.name, {"status": "skipped", "reason": str(error) or "out of memory", "settled": False}
            continue
        entry = _scored(data, outcome, shared, settings.recipe, detailed)
        if outcome.estimates:
            peak = max(peak, shared_peak, before) - before
            entry["scores"] |= {"cpu_seconds": outcome.cpu_seconds, "peak_memory_mb": peak}
        yield row.name, entry | {"detailed": detailed, "settled": outcome.status != "failed"}


def _scored(data: DataSet, outcome: Outcome, shared: Shared, recipe: Recipe, detailed: bool) -> Entry:
    if (estimates := outcome.estimates) is None:
        return {"status": outcome.status, "reason": outcome.reason}
    calls = Calls.of(estimates.effect, estimates.log10_pvalue, estimates.qvalue)
    entry = _against_truth(calls, data.truth)
    comparison, step, product = data.comparison, outcome.workflow.correction, shared.product
    on_cells = outcome.workflow.input == "cells" and comparison.design.side is not None
    if (
        step
        and on_cells
        and data.truth is not None
        and isinstance(product, Correction)
        and product.values is not None
    ):
        group = np.asarray(comparison.design.side)[comparison.sample]
        distortion = correction_distortion(
            comparison.counts, product.values, group, data.truth != 0, step.name, recipe
        )
        entry["scores"]["distortion"] = distortion
    if detailed:
        columns = np.array([calls.effect, calls.log10_pvalue, calls.qvalue], "<f8")
        entry["calls"] = b64encode(columns.tobytes()).decode()
    return entry


def calls_of(entry: Entry) -> Calls:
    """The per-gene results in the entry of a detailed data set."""
    return Calls(*np.frombuffer(b64decode(entry["calls"]), "<f8").reshape(3, -1))


def _against_truth(calls: Calls, truth: Floats | None) -> Entry:
    entry: Entry = {"status": "ok", "scores": {"called": int(calls.called.sum())}}
    if truth is not None:
        entry["scores"] |= truth_scores(calls, truth) | null_counts(calls, truth) | li_scores(calls, truth)
        if truth.any():
            entry["precision"] = precision_at(calls, truth, RECALLS).round(4).tolist()
    return entry


def _controls(truth: Floats | None, seed: int) -> Iterator[tuple[str, Entry]]:
    """The oracle's p-values are tiny for changed genes and 1 for the rest. Shuffling deals them out anew."""
    if truth is not None:
        oracle = Calls.of(truth, np.where(truth != 0, -100 - np.abs(truth), 0))
        rng = np.random.default_rng([seed, 1])
        shuffled = oracle.take(rng.permutation(len(truth)))
        shuffled = replace(shuffled, effect=rng.choice([-1.0, 1.0], len(truth)))
        if not truth.any():
            shuffled = Calls.of(shuffled.effect, np.log10(1 - rng.random(len(truth))))
        yield ORACLE, _against_truth(oracle, truth)
        yield SHUFFLED, _against_truth(shuffled, truth)
