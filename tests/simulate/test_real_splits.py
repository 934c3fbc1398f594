import numpy as np
import pandas as pd
import pytest
from support.studies import PAIRED, make_study, nested, paired

from scverdict.errors import InputError, Skip
from scverdict.options import Options
from scverdict.simulate import cell_split, donor_split
from scverdict.simulate.source import source_of
from scverdict.study.read import read_counts


def source(study, **given):
    return source_of(read_counts(study, Options()), Options.parse(given))


def log2_ratio(study):
    case, control = (study[study.obs["group"] == side].X.mean(axis=0) for side in ("case", "control"))
    return pd.Series(np.log2(case / control), study.var_names)


def test_cell_splits_halve_a_fifth_of_the_genes_and_leave_out_the_real_effect():
    real = make_study(paired(2), cells=505, genes=95)
    before = real.X.toarray()
    study = cell_split.simulate(cell_split.CellSplitSettings(control_tenths=3), 0, source(real, **PAIRED))
    assert pd.crosstab(study.obs["batch"], study.obs["group"]).to_numpy().tolist() == [[150, 355]] * 2
    assert study.var["true_log2fc"].value_counts().to_dict() == {0: 75, 1: 10, -1: 10}
    means = log2_ratio(study).groupby(study.var["true_log2fc"]).mean()
    np.testing.assert_allclose(means, [-1, 0, 1], atol=0.12)
    np.testing.assert_array_equal(real.X.toarray(), before)


def test_a_null_split_changes_no_count():
    real = make_study(paired(2, ["ctrl"]))
    study = cell_split.simulate(cell_split.CellSplitSettings(de_share=0), 0, source(real, batch="donor"))
    assert (study.X != real.X).nnz == 0
    assert not study.var["true_log2fc"].any()


def test_nested_donor_splits_deal_whole_donors_evenly_within_batches():
    samples = [sample | {"batch": number % 2} for number, sample in enumerate(nested(8))]
    real = source(make_study(samples, cells=150, sample_sd=0), **PAIRED, batch="batch")
    study = donor_split.simulate(donor_split.DonorSplitSettings(de_share=0.3), 0, real)
    donors = study.obs.drop_duplicates()
    assert donors["donor"].is_unique
    assert pd.crosstab(donors["batch"], donors["group"]).to_numpy().tolist() == [[2, 2], [2, 2]]
    np.testing.assert_allclose(log2_ratio(study), study.var["true_log2fc"], atol=0.4)


def test_paired_donor_splits_cancel_the_real_effect():
    real = source(make_study(paired(6), cells=150, sample_sd=0), **PAIRED)
    study = donor_split.simulate(donor_split.DonorSplitSettings("paired", de_share=0), 0, real)
    assert (pd.crosstab(study.obs["donor"], study.obs["group"]) == 150).all(axis=None)
    assert log2_ratio(study).abs().max() < 0.25


def test_what_a_study_cannot_give_is_said():
    study = make_study(nested(4))
    with pytest.raises(Skip, match="both of two conditions; the study has 0"):
        donor_split.simulate(donor_split.DonorSplitSettings("paired"), 0, source(study, **PAIRED))
    with pytest.raises(InputError, match="needs --reference"):
        source(study, condition="group", donor="donor")
    with pytest.raises(InputError, match="no level 'ctl'"):
        source(study, condition="group", reference="ctl", donor="donor")
