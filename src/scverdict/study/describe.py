"""A design in words."""

import pandas as pd

from scverdict.core.fixed_design import Kind
from scverdict.study.contrasts import Contrast


def describe(
    samples: pd.DataFrame,
    contrast: Contrast,
    kind: Kind,
    has_donors: bool,
    adjusted_for: list[str],
    redundant: list[str],
) -> str:
    unit = "donors" if has_donors else "batches"
    sizes = []
    for name, members in contrast.groups(samples).items():
        size = f"{samples['cells'][members].sum():,} cells"
        if kind != "cells":
            size += f" in {members.sum()} samples"
        sizes.append(f"{size} of {name}" if name else size)
    involved = contrast.involved(samples)
    per_donor = samples["donor"][involved].value_counts()
    singles = int((per_donor == 1).sum())
    paired = f"Paired: {len(per_donor) - singles} {unit} are each compared with themselves"
    if singles:
        paired += f", and {singles} with one sample say nothing about the effect"
    opening = {
        "paired": paired,
        "nested": f"Nested: each of {len(per_donor)} {unit} gives one sample, and is one replicate",
        "cells": "Exploratory: cells are taken as replicates, so the results may not hold in another sample",
    }[kind]
    sentences = [opening, ", ".join(sizes), f"A positive effect means {contrast.meaning}"]
    if not involved.all():
        sentences.append(f"{(~involved).sum()} samples of other groups help to estimate the noise")
    if adjusted_for:
        terms = ["batch" if term == "donor" and not has_donors else term for term in adjusted_for]
        sentences.append(f"Adjusted for {', '.join(terms)}")
    if redundant:
        sentences.append(f"Left out, as constant or redundant given the other terms: {', '.join(redundant)}")
    return ". ".join(sentences) + "."
