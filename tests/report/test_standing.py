"""What the benchmark's first sentence may claim."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from scverdict.benchmark.report.standing import mean_over_regimes, standing


def scores(replicates, **workflows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"regime": "r", "scenario": "r", "replicate": replicate, "workflow": name, "power": 0.5, "paupr": 0.5}
        | {"f05": f05 + rng.normal(0, 0.02), "fdp": fdp + rng.normal(0, 0.005)}
        for replicate in range(replicates)
        for name, (f05, fdp) in workflows.items()
    )


def opening(table):
    return " ".join(
        block.text for block in standing(table) if getattr(block, "style", "") in ("lead", "caution")
    )


def test_the_best_valid_workflow_wins_and_an_invalid_one_is_named():
    text = opening(scores(10, Good=(0.7, 0.04), Weak=(0.5, 0.04), Bold=(0.9, 0.4), Oracle=(1, 0)))
    assert "Good wins" in text
    assert "Invalid, with over 10% of the calls false: Bold (40%)" in text
    assert "provisional" not in text


@pytest.mark.parametrize(("replicates", "second"), [(2, 0.4), (10, 0.7)])
def test_nobody_wins_on_two_data_sets_or_by_chance(replicates, second):
    text = opening(scores(replicates, A=(0.7, 0.04), B=(second, 0.04)))
    assert "no single workflow wins" in text
    assert ("provisional" in text) == (replicates == 2)


def test_in_one_regime_the_interval_is_students():
    values = pd.Series([0.3, 0.5, 0.45, 0.7], ["r"] * 4)
    assert mean_over_regimes(values)[1:] == pytest.approx(ttest_1samp(values, 0).confidence_interval())
