"""The two kinds of record in the catalog. Neither imports the code that it names."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

#: Per cell and gene: the R originals hold some 25 dense copies of their input.
_R_BYTES = 200
_STATELESS = ("scverdict.de.", "scverdict.stats.", "scverdict.combine.", "scverdict.mixed:")


@dataclass(frozen=True)
class Step:
    """One method. Its function is called as

    - a normalisation: `function(observations) -> LogScale`
    - a correction or weights: `function(observations, recipe) -> Correction`
    - a test: `function(observations, recipe) -> Estimates`
    - a combination: `function(batch_fits) -> Estimates`

    and raises `Skip` where it does not apply.
    """

    name: str
    function: str  #: "module:name"
    citation: str = ""
    #: The same call through the R original, and the R packages that it needs.
    r_function: str | None = None
    r_packages: tuple[str, ...] = ()
    #: A module that may be missing, and the extra of scverdict that installs it.
    needs: tuple[str, str] | None = None
    #: Peak memory per cell and gene of a step that works on dense matrices.
    dense_bytes: int = 0
    #: Fractional counts are rounded first (after summing, for pseudobulk).
    whole_counts: bool = False
    uses_gpu: bool = False
    #: False for a correction that also has a job to do on a single batch.
    needs_batches: bool = True
    #: For a test of sums: `function(observations, recipe)` that returns a `de.questions.Fitted`. With it the
    #: model is fitted once for all hypotheses, and takes joint tests and --min-log2fc.
    fit_function: str | None = None
    #: For a test of sums: it allows for `Observations.repeated`, so a donor's samples need no summing.
    correlates_donors: bool = False

    def bytes_per_entry(self, engine: str) -> int:
        return _R_BYTES if engine == "r" and self.r_function else self.dense_bytes

    def load(self, engine: str = "native") -> Callable[..., Any]:
        function: Callable[..., Any] = resolve_name((engine == "r" and self.r_function) or self.function)
        return function

    def load_fit(self) -> Callable[..., Any]:
        assert self.fit_function is not None
        function: Callable[..., Any] = resolve_name(self.fit_function)
        return function


@dataclass(frozen=True)
class Workflow:
    """One row of the catalog."""

    name: str
    test: Step
    #: "cells": the two compared groups, each cell a replicate. "sums": one sum per sample.
    #: "samples": the cells of every sample, for a test that knows which sample each came from.
    #: "summary": Mixed's own, a `Summary` and a `Design`.
    input: Literal["cells", "sums", "samples", "summary"] = "cells"
    normalisation: Step | None = None
    correction: Step | None = None
    weights: Step | None = None
    #: Adjust for batch, covariates and, if paired, donor.
    adjusted: bool = False
    detection_rate: bool = False
    #: With a combination, the test runs inside each batch.
    combination: Step | None = None
    #: Use the package's defaults, whatever the recipe.
    package_defaults: bool = False
    source: str = "plug-in"

    @property
    def steps(self) -> tuple[Step, ...]:
        roles = (self.normalisation, self.correction, self.weights, self.test, self.combination)
        return tuple(step for step in roles if step)

    @property
    def thread_safe(self) -> bool:
        """Whether two runs of it may overlap. Plug-ins and some corrections keep global state."""
        return all(step.function.startswith(_STATELESS) for step in self.steps)

    @property
    def on_samples(self) -> bool:
        """Whether it runs from the samples' sums, with no cells."""
        alone = not (self.correction or self.weights or self.combination)
        return self.input == "summary" or (self.input == "sums" and alone)

    @property
    def sample_aware(self) -> bool:
        """Whether samples, not cells, are the replicates."""
        return self.input != "cells"
