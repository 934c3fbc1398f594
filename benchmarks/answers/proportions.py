"""Proportions: one of seven cell types cut to a third, beside propeller; and real donors split at random."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from answers.designs import EFFECT, design_of
from answers.material import split, study
from scverdict.de.moderated_t import moderate
from scverdict.infer import proportions
from scverdict.stats.fdr import benjamini_hochberg

SHARES = np.array([0.35, 0.25, 0.15, 0.12, 0.07, 0.04, 0.02])


def drawn(rng: np.random.Generator, per_side: int, cells: int, spread: float, paired: bool) -> tuple:
    """Samples × types. The types differ in their spread between donors, and the samples in size."""
    group, donor = np.arange(2 * per_side) % 2, np.arange(2 * per_side) // (1 + paired)
    sd, cut = spread * rng.lognormal(0, 0.3, 7), rng.integers(7)
    logs = sd * rng.normal(size=(2 * per_side, 7))[donor] + paired * 0.6 * sd * rng.normal(
        size=(len(group), 7)
    )
    shares = SHARES * np.exp(logs)
    shares[group == 1, cut] /= 3
    sizes = np.ceil(rng.lognormal(np.log(cells), 0.8, len(group))).astype(int)
    return rng.multinomial(sizes, shares / shares.sum(axis=1, keepdims=True)), group, donor, cut


def propeller(counts: np.ndarray, group: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Logits and limma's robust moderated t (Phipson et al. 2022), with donors fixed if paired."""
    share = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    blocks = np.eye(donor.max() + 1)[donor] if donor.max() + 1 < len(donor) else np.ones(len(donor))
    matrix = np.column_stack([blocks, group])
    coefficients, squares, *_ = np.linalg.lstsq(matrix, np.log(share / (1 - share)))
    covariance, df = np.linalg.inv(matrix.T @ matrix)[None, -1:, -1:], len(matrix) - matrix.shape[1]
    fit = moderate(coefficients[-1:].T, covariance, squares, df, "logit", robust=True)
    return benjamini_hochberg(10 ** fit.test(np.ones((1, 1))).log10_pvalue)


def planted(seeds: int = 1000) -> Iterator[pd.Series]:
    for scenario in [
        (20, 1000, 0.4, False),
        (20, 100, 0.8, False),
        (20, 500, 1.2, False),
        (5, 1000, 0.5, False),
        (10, 300, 1.0, True),
        (20, 300, 1.4, True),
    ]:
        rows = []
        for seed in range(seeds):
            counts, group, donor, cut = drawn(np.random.default_rng([seed, *scenario[:2]]), *scenario)
            ours = proportions.test_proportions(counts, design_of(group, donor), [EFFECT])[0]
            row = {
                "log2fc": ours["log2fc"][cut],
                "covered": ours["ci_low"][cut] < -np.log2(3) < ours["ci_high"][cut],
            }
            for name, qvalue in {
                "ours": ours["qvalue"].to_numpy(),
                "propeller": propeller(counts, group, donor),
            }.items():
                called = qvalue < 0.05
                row |= {
                    f"{name} power": called[cut],
                    f"{name} FDP": (called.sum() - called[cut]) / max(called.sum(), 1),
                }
            rows.append(row)
        yield pd.DataFrame(rows).mean().rename(str(scenario))


def nulls(seeds: int = 100) -> Iterator[pd.Series]:
    for name, per_side in [
        ("onek1k_40", 20),
        ("onek1k_40", 5),
        ("kang_ctrl_null", 4),
        ("velmeshev_asd", 10),
        ("schulte_covid_sums", 9),
        ("liu_covid", 10),
    ]:
        counts = study(name)[1].pivot_table("n", "donor", "cell_type", "sum", fill_value=0)
        calls = []
        for seed in range(seeds):
            side = split(counts.index, per_side, np.random.default_rng(seed))
            found = proportions.test_proportions(
                counts.loc[side.index].to_numpy(), design_of(side, side.index), [EFFECT]
            )
            calls.append((found[0]["qvalue"] < 0.05).any())
        yield pd.Series({"splits with a call": np.mean(calls)}, name=f"{name}, {per_side} a side")


if __name__ == "__main__":
    print("donors a side, cells, SD between donors, paired")
    for measure in (planted, nulls):
        print(pd.DataFrame(measure()).round(3).to_string())
