"""Summing the cells into samples, and what the later tasks are given of the study."""

from dataclasses import dataclass
from pathlib import Path

from scverdict.arrays import Ints
from scverdict.core.kernel import use_threads
from scverdict.infer.subtype_sums import sum_subtypes
from scverdict.jobs.testing import reference_rows, settings_with
from scverdict.options import Options
from scverdict.pipeline.files import BYTES_PER_CELL, put_together
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import OUT, Receipt, Task, load, save
from scverdict.run.outcome import Settings
from scverdict.run.provenance import input_checksums
from scverdict.study.comparisons import Comparisons
from scverdict.study.prepare import prepare
from scverdict.study.read.spool import Spool
from scverdict.study.study import Study

#: Two folders, so that a task that needs no cells is not sent them.
_SAMPLES, _CELLS = Path("samples", "study.pickle"), Path("cells", "comparisons.pickle")
SUBTYPES = Path("samples", "subtypes.pickle")


@dataclass(frozen=True)
class Prepared:
    study: Study
    inputs: list[dict[str, str]]
    reference: Ints | None
    #: The memory that loading takes, of this and of the cells.
    bytes: int
    cell_bytes: int

    def settings(self, options: Options, memory: int | None = None) -> Settings:
        return settings_with(options, self.reference, memory)


def prepare_study(task: Task) -> Receipt:
    """Join the files, check the study, and sum its cells into samples."""
    job, options = task.job, Options.parse(task.job["options"])
    folders = {name: Path("read", str(number)) for number, name in enumerate(job["read"], 1)}
    with staged(job["sources"]), use_threads(task.threads):
        read = put_together(job["input"], job["is_sheet"], folders, options)
        study, comparisons = prepare(read.data, options)
        reference, inputs = reference_rows(options, study), read.inputs + input_checksums(None, options)
        save(sum_subtypes(comparisons), OUT / SUBTYPES)
    counts, size = comparisons.counts, 2 * 14 * int(study.sums.nnz)
    cell_bytes = (
        size + BYTES_PER_CELL * counts.shape[0] + (0 if isinstance(counts, Spool) else 12 * counts.nnz)
    )
    save(Prepared(study, inputs, reference, size, int(cell_bytes)), OUT / _SAMPLES)
    save(comparisons, OUT / _CELLS)
    return {"needs": {"bytes": size + int(cell_bytes), "cpus": 1}}


def load_prepared() -> Prepared:
    prepared: Prepared = load(_SAMPLES)
    return prepared


def load_comparisons() -> Comparisons:
    comparisons: Comparisons = load(_CELLS)
    return comparisons
