"""The last tasks on a prepared study, which write its files."""

from dataclasses import replace
from pathlib import Path

from scverdict.core.kernel import use_threads
from scverdict.jobs.analysis import conclude, only_auditioned, workflows_to_analyze
from scverdict.jobs.planning import power_tables, write_power
from scverdict.options import Options
from scverdict.pipeline.preparing import SUBTYPES, load_prepared
from scverdict.pipeline.staging import staged
from scverdict.pipeline.steps import AUDITION_FILE
from scverdict.pipeline.task import LOST, OUT, Receipt, Task, load, numbered
from scverdict.run.outcome import Outcome
from scverdict.run.outputs import output_folder
from scverdict.run.progress import summary_lines
from scverdict.run.provenance import input_checksums
from scverdict.run.study import finished
from scverdict.verdict.audition import Audition


def report_analysis(task: Task) -> Receipt:
    """Choose a workflow, and write the tables and the report."""
    options, prepared = Options.parse(task.job["options"]), load_prepared()
    study, workflows = prepared.study, workflows_to_analyze(options)
    outcomes = [[Outcome(row, None, "failed", LOST) for row in workflows] for _ in study.outlines]
    for _, path in numbered(*Path().glob("done/*")):
        for index, outcome in load(path).outcomes.items():
            outcomes[index].append(outcome)
    path = Path("audition", AUDITION_FILE)
    heard = load(path) if path.exists() else Audition.broken(study, LOST)
    with staged(task.job["sources"]), use_threads(task.threads):
        results = finished(
            study, outcomes, workflows, prepared.settings(options), only_auditioned(study, options)
        )
        inputs = prepared.inputs + input_checksums(None, replace(options, reference_genes=None))
        analysis = conclude(results, heard, options, inputs, load(SUBTYPES))
        analysis.save(OUT)
    return {
        "failed": analysis.failed,
        "say": "\n".join([*summary_lines(analysis.later_notes), analysis.headline]),
    }


def report_power(task: Task) -> Receipt:
    """From a pilot study: the donors and cells needed to find an effect."""
    options, prepared = Options.parse(task.job["options"]), load_prepared()
    with use_threads(task.threads), output_folder(OUT) as scratch:
        tables = power_tables(prepared.study, options, prepared.settings(options))
        write_power(prepared.study, tables, options, prepared.inputs, scratch)
    return {"say": "\n".join(summary_lines(prepared.study.notes))}
