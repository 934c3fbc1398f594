"""What is taken from the first pass's sums must be what all the cells would give."""

import numpy as np
import pandas as pd
import pytest
from support.studies import PAIRED, make_study, nested, paired, with_counts

import scverdict
from scverdict.study import gathering, passes


def test_a_test_on_sums_never_gathers_the_cells(monkeypatch):
    study = make_study(paired())
    expected = scverdict.test(study, **PAIRED, workflow=["Pseudobulk_edgeR", "Mixed"])
    monkeypatch.setattr(
        gathering.Ungathered, "gather", lambda *arguments: pytest.fail("the cells were gathered")
    )
    found = scverdict.test(study, **PAIRED, workflow=["Pseudobulk_edgeR", "Mixed"])
    pd.testing.assert_frame_equal(found, expected)
    assert "Raw_Wilcox" in scverdict.check(study, **PAIRED)


def test_sums_of_fractions_round_alike_in_any_order_of_cells():
    study = make_study(paired())
    study.X = study.X.astype(float)
    study.X.data += np.random.default_rng(0).integers(10, size=study.X.nnz) / 10
    options = PAIRED | {"workflow": "Pseudobulk_DESeq2", "estimated_counts": True}
    forwards, backwards = (scverdict.test(study[::step].copy(), **options) for step in (1, -1))
    pd.testing.assert_frame_equal(forwards, backwards, check_exact=True)


def test_sums_beyond_single_precision_stay_exact():
    def enlarge(counts):
        counts[:, 0] += 2**24 + 1

    study = with_counts(make_study(paired()), enlarge)
    cells = np.arange(study.n_obs)
    sums = passes.tally(study.X, cells, cells // 40).sums.toarray()
    np.testing.assert_array_equal(sums, study.X.toarray().reshape(8, 40, -1).sum(axis=1))


@pytest.mark.parametrize("recipe", ["standard", "paper", "li2023"])
def test_a_gene_seen_only_in_a_third_condition_is_not_tested(recipe):
    study = make_study(nested(levels=("ctrl", "stim", "other")))

    def silence(counts):
        counts[study.obs["group"] != "other", 10] = 0

    table = scverdict.test(with_counts(study, silence), **PAIRED, workflow="limmavoom", recipe=recipe)
    status = table[table["gene"] == "g010"].set_index("contrast")["status"]
    assert status.to_dict() == {"other vs ctrl": "ok", "stim vs ctrl": "too few counts"}
