"""Reading the study once, and dividing it into the parts that tasks work on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import OUT, Receipt, Task, load, numbered, save
from scverdict.run.provenance import input_checksums
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import prepare
from scverdict.study.study import Study

STUDY_FILE = "study.pickle"
#: A task takes seconds to start, so small comparisons share a part, up to these totals.
_PART_NONZEROS, _PART_GENES = 5_000_000, 40_000
#: The counts, a normalised copy of them and a kernel's working space.
_BYTES_PER_NONZERO = 64
_NONZEROS_PER_CORE = 1_000_000


@dataclass
class Part:
    """One comparison, or several small ones."""

    name: str
    #: Of each comparison: its cells, genes and nonzero counts.
    sizes: list[tuple[int, int, int]] = field(default_factory=list)

    def has_room(self, genes: int, nonzeros: int) -> bool:
        return (
            genes + sum(size[1] for size in self.sizes) <= _PART_GENES
            and nonzeros + sum(size[2] for size in self.sizes) <= _PART_NONZEROS
        )

    def needs(self, dense_bytes: int = 0) -> dict[str, Any]:
        """For conf/resources.config, given a step's memory per cell and gene."""
        memory = max(
            _BYTES_PER_NONZERO * nonzeros + 3 * dense_bytes * cells * genes // 2
            for cells, genes, nonzeros in self.sizes
        )
        return {"bytes": memory, "cpus": 1 + sum(size[2] for size in self.sizes) // _NONZEROS_PER_CORE}


@dataclass(frozen=True)
class Prepared:
    study: Study
    parts: list[Part]
    inputs: list[dict[str, str]]


def prepare_parts(task: Task) -> Receipt:
    """Read and check the study, and write the cells of each comparison."""
    options = Options.parse(task.job["options"])
    parts: list[Part] = []
    with staged(task.job["sources"]), use_threads(task.threads):
        study, comparisons = prepare(task.job["input"], options)
        for position in range(len(study.outlines)):
            _add(next(comparisons), position, parts)
        save(Prepared(study, parts, input_checksums(task.job["input"], options)), OUT / STUDY_FILE)
    return {"needs": {"bytes": max(part.needs()["bytes"] for part in parts), "cpus": 1}}


def _add(comparison: Comparison, position: int, parts: list[Part]) -> None:
    (cells, genes), nonzeros = comparison.counts.shape, int(comparison.counts.nnz)
    if not (parts and parts[-1].has_room(genes, nonzeros)):
        parts.append(Part(f"part-{len(parts) + 1}"))
    parts[-1].sizes.append((cells, genes, nonzeros))
    save(comparison.detached(), OUT / parts[-1].name / f"{position}.pickle")


def comparisons_in(*parts: Path) -> Iterator[tuple[int, Comparison]]:
    """Each with its position in the study."""
    return ((position, load(path)) for position, path in numbered(*parts))
