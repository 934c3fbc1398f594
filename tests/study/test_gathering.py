"""What is taken from the first pass's sums, or in portions, must be what all the cells would give."""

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
    found = scverdict.test(study, **PAIRED, workflow="Pseudobulk_edgeR")
    pd.testing.assert_frame_equal(found, expected[expected["workflow"] != "Mixed"].reset_index(drop=True))


def test_mixed_takes_a_large_comparison_in_portions_with_the_same_result(monkeypatch):
    study = make_study(nested(), genes=400)
    expected, gather, sizes = scverdict.test(study, **PAIRED), gathering.Ungathered.gather, []

    def watched(self, *genes):
        counts, totals = gather(self, *genes)
        sizes.append(counts.shape[1])
        return counts, totals

    monkeypatch.setattr(gathering, "PORTION", study.X.nnz // 5 + 1)
    monkeypatch.setattr(gathering.Ungathered, "gather", watched)
    pd.testing.assert_frame_equal(scverdict.test(study, **PAIRED, threads=2), expected, check_exact=True)
    # The last is the trial of the learned scores.
    assert (len(sizes), sum(sizes[:5]), sizes[5]) == (6, expected["pvalue"].count(), 300)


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
