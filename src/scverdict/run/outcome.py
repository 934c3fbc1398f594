"""What every workflow is run under, and what it hands back."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from scverdict.arrays import Ints
from scverdict.catalog import Workflow
from scverdict.de.estimates import Estimates
from scverdict.errors import NeedsMemory, Skip
from scverdict.recipes import STANDARD, Recipe
from scverdict.stats.fdr import ALPHA

if TYPE_CHECKING:
    from scverdict.mixed import Effect, Fit

log = logging.getLogger(__name__)

Status = Literal["ok", "skipped", "failed"]
ONLY_AUDITIONED = "in a study this large it is only auditioned; name it with --workflow for its genes"
UNTESTED = "too few counts"


@dataclass(frozen=True)
class Settings:
    recipe: Recipe = STANDARD
    engine: str = "native"
    #: A scheduler's allocation in bytes. With one, a lack of memory is raised for it to retry with more.
    memory: int | None = None
    fdr: float = ALPHA
    min_log2fc: float = 0.0
    #: Whether Mixed's cell types share evidence.
    share: bool = True
    #: The rows of the study's genes that Mixed takes as unchanged.
    reference: Ints | None = None

    def recipe_of(self, workflow: Workflow) -> Recipe:
        return STANDARD if workflow.package_defaults else self.recipe


@dataclass(frozen=True)
class Outcome:
    """One workflow's result for one hypothesis in one cell type. `cpu_seconds` includes shared steps."""

    workflow: Workflow
    estimates: Estimates | None
    status: Status = "ok"
    reason: str = ""
    cpu_seconds: float = 0.0
    #: The row of the study's genes for each of the estimates, in rising order.
    gene_rows: Ints = field(default_factory=lambda: np.empty(0, int))
    #: Mixed's alone: the cell type's fit, and the effect that its estimates are concluded from.
    fit: "Fit | None" = None
    effect: "Effect | None" = None

    def on_genes(self, gene_rows: Ints) -> "Outcome":
        """With estimates for just these genes, which are NaN for one that was not tested."""
        if self.estimates is None or np.array_equal(gene_rows, self.gene_rows):
            return self
        at = np.searchsorted(self.gene_rows, gene_rows).clip(max=len(self.gene_rows) - 1)
        tested, estimates = self.gene_rows[at] == gene_rows, self.estimates
        numbers: dict[str, Any] = {
            name: np.where(tested, values[at].T, np.nan).T
            for name, values in vars(estimates).items()
            if isinstance(values, np.ndarray) and name not in ("status", "classes")
        }
        status = np.where(tested, np.broadcast_to(estimates.status, len(self.gene_rows))[at], UNTESTED)
        return replace(
            self, estimates=replace(estimates, status=status, classes=None, **numbers), gene_rows=gene_rows
        )


def attempt(
    compute: Callable[[], Any], settings: Settings, stops: tuple[type[Exception], ...] = ()
) -> tuple[Any, Status, str, float]:
    """The result, its status and reason, and its CPU time. One workflow's crash must not lose the others."""
    start = time.process_time()
    try:
        return compute(), "ok", "", time.process_time() - start
    except stops:
        raise
    except Exception as error:
        if settings.memory is not None and isinstance(error, NeedsMemory | MemoryError):
            raise
        if isinstance(error, Skip):
            return None, "skipped", str(error), 0.0
        log.debug("A workflow failed", exc_info=True)
        return None, "failed", f"{type(error).__name__}: {error}", 0.0


def checked(estimates: Estimates, n_genes: int, notes: tuple[str, ...] = ()) -> Estimates:
    """A test's answer, with these notes before its own."""
    if not len(estimates.effect) == len(estimates.log10_pvalue) == n_genes:
        raise ValueError("the test did not return one effect and one p-value per gene")
    return replace(estimates, notes=tuple(dict.fromkeys(notes + estimates.notes)))
