"""All that a sample-level workflow is given of one cell type."""

from dataclasses import dataclass, field
from typing import Any

from scverdict.core.design import Design, Hypothesis
from scverdict.core.summary import Summary


@dataclass(frozen=True)
class Inquiry:
    """Hypotheses of one name are one question in all the cell types of a study."""

    summary: Summary
    design: Design
    hypotheses: tuple[Hypothesis, ...]
    seed: int = 0
    #: The summary holds just the genes to test, so the recipe's filter is not applied again.
    filtered: bool = False
    #: What one workflow has worked out, and the next would work out again.
    known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
