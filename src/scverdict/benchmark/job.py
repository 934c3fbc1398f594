"""`scverdict benchmark` and `scverdict simulate`, as Python functions."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from anndata import AnnData

from scverdict import catalog
from scverdict.benchmark.data_sets import RealData, design_of, seed_of, simulated
from scverdict.benchmark.gather import FILES, Benchmark, gather
from scverdict.benchmark.plan import Plan, plan_benchmark, stated, with_study
from scverdict.benchmark.simulators import REAL, SIMULATORS, simulator
from scverdict.benchmark.suite import BUILT_IN, Scenario, read_suite
from scverdict.benchmark.task import run_task
from scverdict.core.kernel import use_threads
from scverdict.errors import InputError, Skip, unknown
from scverdict.options import Options, flag
from scverdict.run.outputs import check_folder, output_folder
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import FORMAT_VERSION, input_checksums, r_versions, versions, write_record
from scverdict.run.tables import write_table
from scverdict.score.outside import Outside, read_outside
from scverdict.simulate.source import source_of

#: The folder, inside the output folder, that keeps finished work.
STORE = "store"


def run_benchmark(
    suite: str | Path,
    outdir: str | Path | None = None,
    *,
    size: str = "quick",
    regime: str | Iterable[str] = (),
    data: str | Path | None = None,
    **given: Any,
) -> Benchmark:
    """Run a built-in suite or a YAML file. The options are those of the command line.

    With `outdir`, the files are written there, and work that an earlier run left there is not done again.
    """
    plan = plan_benchmark(suite, given, size, [regime] if isinstance(regime, str) else regime, data)
    options, folder = Options.parse(stated(given)), None if outdir is None else Path(outdir)
    if folder:
        check_folder(folder, FILES)
    real = RealData(data, options.metadata)
    with use_threads(options.threads):
        outside = check_inputs(plan, options, real)
        with progress(sum(task.scenario.replicates for task in plan.tasks)) as starting:
            # Real studies go first: whatever is wrong with one should show at once.
            tasks = sorted(plan.tasks, key=lambda task: task.scenario.simulator != REAL)
            records = [
                one
                for task in tasks
                for one in run_task(task, real, folder and folder / STORE, None, starting)
            ]
        benchmark = gather(plan, records, outside)
    log_notes(benchmark.notes)
    if folder:
        with output_folder(folder) as scratch:
            write_benchmark(benchmark, input_checksums(None, options), scratch)
    return benchmark


def outside_of(plan: Plan, options: Options) -> Outside:
    """The outside knowledge that the options name; bulk counts get the design of the first real study."""
    named = {name: path for name in ("known_genes", "gene_sets", "bulk") if (path := getattr(options, name))}
    task = next((task for task in plan.tasks if task.scenario.simulator == REAL), None)
    if task is None and named:
        raise InputError(
            f"{flag(next(iter(named)))} judges a real study, and no regime here takes one as it is."
        )
    study = task.scenario.study | {"recipe": task.recipe} if task else {}
    return read_outside(Options.parse(study | named | {"seed": options.seed}))


def check_inputs(plan: Plan, options: Options, real: RealData) -> Outside:
    """Stop, before any fit, on what is wrong with the real study or the outside knowledge."""
    outside = outside_of(plan, options)
    for scenario in (task.scenario for task in plan.tasks if task.detailed and task.scenario.needs_data):
        if scenario.simulator != REAL:
            source_of(real.counts(scenario), real.options(scenario))
        elif options.known_genes or options.gene_sets or options.bulk:
            outside.check_names(real.counts(scenario).genes)
    return outside


def _find_scenario(name: str, suite: str | Path | None) -> Scenario:
    if suite is None and name in SIMULATORS:
        return Scenario(name, name, name)
    scenarios = [one for source in ([suite] if suite else BUILT_IN) for one in read_suite(source).scenarios]
    scenarios = [one for one in scenarios if one.simulator != REAL]
    for scenario in scenarios:
        if f"{scenario.name}/".startswith(f"{name}/"):
            return scenario
    raise unknown("scenario", name, [*([] if suite else SIMULATORS), *(one.regime for one in scenarios)])


def simulate_scenario(
    scenario: str,
    settings: Mapping[str, Any] | None = None,
    *,
    suite: str | Path | None = None,
    replicate: int = 1,
    data: str | Path | None = None,
    **given: Any,
) -> AnnData:
    """The study that a benchmark with this seed gives its workflows, and its truth in `var["true_log2fc"]`.

    `scenario` names a simulator, a scenario, or a regime, which stands for its first scenario; `settings`
    go over the scenario's. `uns["design"]` holds the options that test the study.
    """
    given = stated(given)
    options, chosen = Options.parse(given), with_study(_find_scenario(scenario, suite), given)
    chosen = replace(chosen, settings=chosen.settings | dict(settings or {}))
    if data is not None and not chosen.needs_data:
        raise InputError(f"{chosen.name} does not start from a real study, so --data has no use.")
    real = RealData(data, options.metadata)
    try:
        with use_threads(options.threads):
            study = simulated(chosen, seed_of(chosen, replicate, options.seed), options.engine, real)
    except Skip as reason:
        raise InputError(f"{chosen.name} cannot be simulated: {reason}.") from None
    used = asdict(simulator(chosen.simulator).settings(chosen.settings))
    study.uns["design"] = design_of(study)
    study.uns["simulation"] = {
        "scenario": chosen.name,
        "seed": str(options.seed),
        "replicate": replicate,
        "settings": {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in used.items()
            if value is not None
        },
    }
    return study


def write_benchmark(benchmark: Benchmark, outside_inputs: list[dict[str, str]], folder: Path) -> None:
    """`outside_inputs` are the checksums of the files of known genes, gene sets and bulk data."""
    from scverdict.benchmark.report.page import benchmark_report

    for name, table in benchmark.tables.items():
        write_table(table, folder / f"{name}.tsv")
    (folder / "report.html").write_text(benchmark_report(benchmark), encoding="utf-8")
    plan, first = benchmark.plan, benchmark.plan.tasks[0]
    inputs = {one["file"]: one for task in plan.tasks for one in task.inputs}
    shared = {name: getattr(first, name) for name in ("workflows", "recipe", "engine", "seed")}
    record = {
        "format_version": FORMAT_VERSION,
        "command": "benchmark",
        "parameters": {"suite": plan.suite, "size": plan.size, **shared},
        "versions": versions() | (r_versions(catalog.select(first.workflows)) if first.engine == "r" else {}),
        "inputs": [*inputs.values(), *outside_inputs],
        "scenarios": [asdict(task.scenario) for task in plan.tasks],
        "notes": [asdict(note) for note in benchmark.notes],
    }
    write_record(record, folder / "run.json")
