import numpy as np
import pandas as pd
import pytest
from support.reference import SHARED

from scverdict.simulate.splatter import SplatterSettings, simulate


def settings_of(row):
    return SplatterSettings(
        batch_cells=tuple(map(int, row["batchCells"].split(","))),
        de_effect=row["de.facLoc"],
        batch_effect=row["batch.facLoc"],
        library_location=row["lib.loc"],
        library_scale=row["lib.scale"],
        dropout_midpoint=None if row["dropout.type"] == "none" else row["dropout.mid"],
        count_divisor=row["count_divisor"],
    )


def statistics(study):
    truth, library_size = study.var["true_log2fc"], study.X.sum(axis=1)
    return {
        "genes_kept": study.n_vars,
        "zero_rate": 1 - study.X.nnz / np.prod(study.shape),
        "mean_nonzero": study.X.data.mean(),
        **{f"libsize_q{percent}": np.percentile(library_size, percent) for percent in (25, 50, 75)},
        "de_genes": (truth != 0).sum(),
        "mean_abs_log2fc": truth[truth != 0].abs().mean(),
    }


@pytest.mark.shared
@pytest.mark.parametrize(
    "row", [row if row in (0, 10, 12) else pytest.param(row, marks=pytest.mark.slow) for row in range(14)]
)
def test_the_counts_are_distributed_like_splatters(row):
    """Both sides are means over three seeds. Counts of changed genes vary most between seeds."""
    real = pd.read_csv(SHARED / "reference" / "splatter_scenarios.tsv", sep="\t").iloc[row]
    ours = pd.DataFrame([statistics(simulate(settings_of(real), seed)) for seed in (1, 2, 3)]).mean()
    tolerance = {"zero_rate": 0.03, "de_genes": 0.15, "mean_abs_log2fc": 0.1}
    for name, value in ours.items():
        assert value == pytest.approx(real[name], rel=tolerance.get(name, 0.06)), name


def test_the_truth_is_the_change_from_control_to_case():
    settings = SplatterSettings(genes=300, batch_cells=(200, 200), de_effect=0.5, dropout_midpoint=None)
    study = simulate(settings, 0)
    case, control = (study[study.obs["group"] == side].X.mean(axis=0) for side in ("case", "control"))
    assert np.corrcoef(np.log2(case / control), study.var["true_log2fc"])[0, 1] > 0.95
    assert (simulate(settings, 0).X != study.X).nnz == 0


def test_one_batch_has_no_batch_effect_as_in_splatter():
    weak, strong = (SplatterSettings(genes=100, batch_cells=(40,), batch_effect=size) for size in (0.0, 2.0))
    assert simulate(weak, 0).to_df().equals(simulate(strong, 0).to_df())
