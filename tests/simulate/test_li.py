import numpy as np
import pytest

from scverdict.simulate.li import LiSettings, simulate


@pytest.mark.parametrize(
    ("template", "distribution", "zero_percent"),
    [
        ("SEQC", "negative_binomial", 2.5),
        ("SEQC", "poisson", 2.6),
        ("SEQC", "lognormal", 1.0),
        ("Islam", "negative_binomial", 0),
    ],
)
def test_zeros_are_as_common_as_in_linnorms_simulator(template, distribution, zero_percent):
    study = simulate(LiSettings(template, distribution, genes=5000), 0)
    assert 100 * (1 - study.X.nnz / np.prod(study.shape)) == pytest.approx(zero_percent, abs=0.6)


def test_the_genes_that_count_as_changed_are_those_that_change_most():
    study = simulate(LiSettings(cells_per_group=100, de_share=0.2), 1)
    truth, applied = study.var["true_log2fc"], study.var["applied_log2fc"]
    assert (truth != 0).sum() == 200
    assert applied[truth != 0].abs().mean() > 2.5 * applied[truth == 0].abs().mean() > 0
    case, control = (study[study.obs["group"] == side].X.mean(axis=0) for side in ("case", "control"))
    assert np.corrcoef(np.log2(case / control)[control > 100], applied[control > 100])[0, 1] > 0.95


def test_changes_are_larger_where_there_are_fewer_cells():
    few, many = (simulate(LiSettings(cells_per_group=n), 0).var["applied_log2fc"].std() for n in (5, 100))
    assert few > 3 * many
