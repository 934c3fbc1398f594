"""Differences between cell types, on real donors split at random."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from answers.material import NULLS, fitted, split, sums
from scverdict.infer.responses import response_size, test_differences


def differences(found: list[tuple]) -> pd.DataFrame:
    return test_differences([one for one, _ in found])


def nulls(seeds: int = 20, kept: float = 0.4) -> Iterator[pd.Series]:
    """Then 5% of the genes are thinned alike in all types, and 5% in the largest type alone."""
    for name, group, per_side in NULLS:
        parts, rows = sorted(sums(name, group).values(), key=lambda part: -part[1].sum())[:6], []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            side = split(parts[0][0]["donor"], per_side, rng)
            if len(found := fitted(parts, side)) < 2:
                continue
            null, kind = differences(found), rng.integers(20, size=parts[0][1].shape[1])
            thinned = [part[1].copy() for part in parts]
            for number, totals in enumerate(thinned):
                cells = np.ix_(parts[number][0]["donor"].map(side) == 1, kind <= (number == 0))
                totals[cells] = rng.binomial(totals[cells].astype(int), kept)
            table = differences(fitted(parts, side, thinned))
            called, kind = table["qvalue"] < 0.05, kind[table.index]
            rows.append(
                {
                    "splits with a call": (null["qvalue"] < 0.05).any(),
                    "p < 0.05": (null["pvalue"] < 0.05).mean(),
                    "shared: p < 0.05": (table["pvalue"] < 0.05)[kind == 0].mean(),
                    "specific: called": called[kind == 1].mean(),
                    "FDP": called[kind != 1].sum() / max(called.sum(), 1),
                }
            )
        yield pd.DataFrame(rows).mean().rename(f"{name}, {per_side} a side, {len(rows)} splits")


def sizes(seeds: int = 20) -> Iterator[pd.Series]:
    for name, group, per_side in NULLS:
        parts, rows = list(sums(name, group).values()), []
        for seed in range(seeds):
            part = parts[seed % len(parts)]
            side = split(part[0]["donor"], per_side, np.random.default_rng(seed))
            rows += [response_size(one) for one, _ in fitted([part], side)]
        table = pd.DataFrame(rows)
        row = {"median size": table["rms_log2fc"].median(), "interval has 0": (table["ci_low"] == 0).mean()}
        yield pd.Series(row, name=f"{name}, {per_side} a side")


if __name__ == "__main__":
    for measure in (nulls, sizes):
        print(pd.DataFrame(measure()).round(3).to_string())
