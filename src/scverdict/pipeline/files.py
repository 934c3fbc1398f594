"""Reading each of the user's files of counts in a task of its own, and putting them together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import OUT, Receipt, Task, load, save
from scverdict.run.provenance import checksums
from scverdict.study.read.dataset import metadata_labels
from scverdict.study.read.files import local_path, reading
from scverdict.study.read.formats import files_of, read_file
from scverdict.study.read.raw import RawStudy
from scverdict.study.read.sample_sheet import refuse_repeats, refuse_sheets, sheet_entries, stack_files
from scverdict.study.read.spool import Spool, row_lengths
from scverdict.study.read.table import read_table
from scverdict.study.saved import samples_in

_COUNTS, _CHECKSUMS = "counts.pickle", "checksums.pickle"
#: The annotations, and the arrays that sort cells into samples.
BYTES_PER_CELL = 500


@dataclass(frozen=True)
class Read:
    """What `prepare` takes, and the checksums of the files behind it."""

    data: Any
    inputs: list[dict[str, str]]


def read_counts_file(task: Task) -> Receipt:
    """Read and check one file of counts, and pack it for the tasks that follow."""
    job, options = task.job, Options.parse(task.job["options"])
    with staged(job["sources"]), use_threads(task.threads):
        path = local_path(job["input"], Path() if job["listed"] else None)
        if job["listed"]:
            refuse_sheets([path])
        data = None if job["listed"] else samples_in(path)
        if data is None:
            known = metadata_labels(read_table(options.metadata)) if options.metadata else ()
            data = read_file(path, options, known)
        save(checksums(files_of(path)), OUT / _CHECKSUMS)
    save(data, OUT / _COUNTS)
    if not isinstance(data, RawStudy):
        return {"bytes": 50 * int(data.X.nnz)}
    cells, genes = data.counts.shape
    nonzeros = int(row_lengths(data.counts).sum())
    # The sums have an entry for each gene in each sample, which is taken to have some hundreds of cells.
    sums = 30 * min(nonzeros, cells * genes // 300)
    return {"bytes": cells * BYTES_PER_CELL + sums + 12 * nonzeros * (not isinstance(data.counts, Spool))}


def put_together(given: str, is_sheet: bool, by_name: dict[str, Path], options: Options) -> Read:
    """`by_name` has the folder that `read_counts_file` wrote for each file."""
    table, entries = sheet_entries(local_path(given)) if is_sheet else (None, [given])
    folders = [by_name[name] for name in entries]
    own = [load(folder / _CHECKSUMS) for folder in folders]
    inputs = [entry for entries in own for entry in entries]
    if options.metadata is not None:
        inputs += checksums([local_path(options.metadata)])
    if table is None:
        return Read(load(folders[0] / _COUNTS), inputs)
    with reading(sheet := local_path(given)):
        refuse_repeats(entries, list(map(str, own)))
    files = (load(folder / _COUNTS) for folder in folders)
    return Read(stack_files(sheet, table, files, options), checksums([sheet]) + inputs)
