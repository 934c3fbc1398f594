import numpy as np
import pandas as pd
import pytest
from scipy.io import mmread
from support.reference import SMALL

from scverdict.engines.splatter import simulate
from scverdict.simulate.splatter import SplatterSettings

pytestmark = pytest.mark.r("splatter")


def test_it_draws_the_stored_study_again():
    settings = SplatterSettings(
        genes=1000, batch_cells=(70, 90, 110, 130), control_share=0.45, de_effect=0.3, library_location=9.4
    )
    study = simulate(settings, seed=4)
    np.testing.assert_array_equal(study.X.toarray(), mmread(SMALL / "counts.mtx.gz").toarray().T)
    cells, genes = (pd.read_csv(SMALL / f"{name}.tsv", sep="\t") for name in ("cells", "genes"))
    assert study.obs[["batch", "group"]].to_numpy().tolist() == cells[["batch", "group"]].to_numpy().tolist()
    np.testing.assert_allclose(study.var["true_log2fc"], genes["true_log2fc"], atol=1e-6)


@pytest.mark.parametrize("control_share", [0.0, 0.3, 1.0])
def test_one_batch_without_dropout(control_share):
    settings = SplatterSettings(
        genes=50, batch_cells=(40,), control_share=control_share, dropout_midpoint=None
    )
    study = simulate(settings, seed=0)
    assert study.n_obs == 40 and study.X.nnz > 0.9 * np.prod(study.shape)
    assert (study.obs["group"] == "control").mean() == pytest.approx(control_share, abs=0.2)
