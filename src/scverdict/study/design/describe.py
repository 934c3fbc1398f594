"""A design in words."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from scverdict.arrays import Flags
from scverdict.core.design import Design, Hypothesis

#: "nested": each compared donor gives one sample. "paired": donors are compared with themselves.
#: "repeated": donors are compared with each other, and some give several samples. "cells": exploratory.
Kind = Literal["nested", "paired", "repeated", "cells"]


def describe(design: Design, hypothesis: Hypothesis, kind: Kind, groups: dict[str, Flags], unit: str) -> str:
    """`unit` is the plural of what the replicates are."""
    cells, compared = design.samples["cells"].to_numpy(), hypothesis.compared_in(design)
    sizes = []
    for name, members in groups.items():
        size = f"{cells[members].sum():,} cells"
        if kind != "cells":
            size += f" in {members.sum()} samples"
        sizes.append(f"{size} of {name}" if name else size)
    per_donor = np.unique(design.donor[compared], return_counts=True)[1]
    singles = int((per_donor == 1).sum())
    paired = f"Paired: {len(per_donor) - singles} {unit} are each compared with themselves"
    if singles:
        paired += f", and {singles} with one sample are compared with the others"
    opening = {
        "paired": paired,
        "nested": f"Nested: each of {len(per_donor)} {unit} gives one sample, and is one replicate",
        "repeated": f"Repeated: {len(per_donor)} {unit} give {compared.sum()} samples, and each of the "
        f"{unit} is one replicate",
        "cells": "Exploratory: cells are taken as replicates, so the results may not hold in another sample",
    }[kind]
    sentences = [opening, ", ".join(sizes), in_words(hypothesis.meaning, len(hypothesis.weights))]
    if not compared.all():
        sentences.append(f"{(~compared).sum()} samples of other groups help to estimate the noise")
    return ". ".join(sentences) + "."


def in_words(meaning: str, n_rows: int) -> str:
    return (
        f"A positive effect means {meaning}" if n_rows == 1 else f"A joint test, on {n_rows} df, of {meaning}"
    )


def adjustments(adjusted_for: list[str], redundant: list[str]) -> Iterator[str]:
    if adjusted_for:
        yield f"Adjusted for {', '.join(adjusted_for)}."
    if redundant:
        yield f"Left out, as constant or redundant given the other terms: {', '.join(redundant)}."
