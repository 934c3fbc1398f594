"""The last tasks on a prepared study, which write its files."""

from pathlib import Path

from scverdict.core.kernel import use_threads
from scverdict.jobs.analysis import conclude, workflows_to_analyze
from scverdict.jobs.planning import power_tables, write_power
from scverdict.options import Options
from scverdict.pipeline.parts import STUDY_FILE, Prepared
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import LOST, OUT, Receipt, Task, load, numbered
from scverdict.run.outcome import Outcome
from scverdict.run.outputs import output_folder
from scverdict.run.progress import note_line
from scverdict.run.provenance import input_checksums
from scverdict.run.results import Results
from scverdict.verdict.audition import Audition


def report_analysis(task: Task) -> Receipt:
    """Choose a workflow, and write the tables and the report."""
    options = Options.parse(task.job["options"])
    prepared: Prepared = load(Path(STUDY_FILE))
    lost = {row.name: Outcome(row, None, "failed", LOST) for row in workflows_to_analyze(options)}
    outcomes = [dict(lost) for _ in prepared.study.outlines]
    auditions: list[Audition | None] = [None] * len(outcomes)
    for position, path in numbered(*Path().glob("done/*")):
        if isinstance(result := load(path), Outcome):
            outcomes[position][result.workflow.name] = result
        else:
            auditions[position] = result
    results = Results(prepared.study, [list(by_name.values()) for by_name in outcomes])
    with staged(task.job["sources"]), use_threads(task.threads):
        analysis = conclude(results, auditions, options, prepared.inputs + input_checksums(None, options))
        analysis.save(OUT)
    return {
        "failed": analysis.failed,
        "say": "\n".join([*map(note_line, analysis.later_notes), analysis.headline]),
    }


def report_power(task: Task) -> Receipt:
    """From a pilot study: the donors and cells needed to find an effect."""
    options, folder = Options.parse(task.job["options"]), Path("prepared")
    prepared: Prepared = load(folder / STUDY_FILE)
    with use_threads(task.threads):
        tables = power_tables(prepared.study, options)
    with output_folder(OUT) as scratch:
        write_power(prepared.study, tables, options, prepared.inputs, scratch)
    return {"say": "\n".join(map(note_line, prepared.study.notes))}
