"""A design in words."""

import pandas as pd

from scverdict.study.contrasts import Contrast
from scverdict.study.design import Kind


def describe(
    samples: pd.DataFrame,
    contrast: Contrast,
    kind: Kind,
    has_donors: bool,
    adjusted_for: list[str],
    redundant: list[str],
) -> str:
    unit = "donors" if has_donors else "batches"
    sizes = [
        f"{samples['cells'][members].sum():,} cells"
        + f" in {members.sum()} samples" * (kind != "cells")
        + f" of {name}" * bool(name)
        for name, members in contrast.groups(samples).items()
    ]
    involved = contrast.involved(samples)
    per_donor = samples["donor"][involved].value_counts()
    singles = int((per_donor == 1).sum())
    opening = {
        "paired": f"Paired: {len(per_donor) - singles} {unit} are each compared with themselves"
        + f", and {singles} with one sample say nothing about the effect" * bool(singles),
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
