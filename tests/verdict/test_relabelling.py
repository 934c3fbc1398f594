"""Labels move only between samples that are exchangeable under the hypothesis."""

import numpy as np
import pytest
from support.studies import PAIRED, make_study, nested, paired

from scverdict.options import Options
from scverdict.study.prepare import prepare
from scverdict.verdict.relabelling import Relabeller


def relabelled(samples, draws=300, **options):
    """The real labels, and the distinct others that are drawn."""
    study, _ = prepare(make_study(samples, cells=10), Options.parse(PAIRED | options))
    relabeller, rng = Relabeller(study.plan, study.labels, study.plan.questions[-1]), np.random.default_rng(0)
    drawn = [relabeller.draw(rng).variables for _ in range(draws)]
    distinct = {tuple(one[relabeller.column]): one for one in drawn}.values()
    real, *others = (one.join(study.labels.table) for one in (study.labels.variables, *distinct))
    return real, others, relabeller.ways


@pytest.mark.parametrize(
    ("samples", "expected"),
    [(paired(2), 1), (paired(3), 3), (paired(4), 7), (nested(2), 2), (nested(3), 9)],
)
def test_the_real_labels_and_mirror_images_do_not_count(samples, expected):
    real, others, ways = relabelled(samples)
    patterns = {tuple(one["group"] == one["group"][0]) for one in others}
    assert tuple(real["group"] == real["group"][0]) not in patterns
    assert (len(patterns), ways) == (expected, min(expected, 6))


def test_labels_stay_within_their_batch_and_other_conditions_keep_theirs():
    samples = [s | {"run": k % 2} for k, s in enumerate(nested(4, ["ctrl", "other", "stim"]))]
    real, others, _ = relabelled(samples, batch="run")
    assert len(others) == 34
    for other in others:
        assert other.groupby(["batch", "group"], observed=True).size().eq(2).all()
        assert (other["group"] == "other").equals(real["group"] == "other")


def test_donors_of_a_batch_with_one_condition_move_together():
    samples = [s | {"run": k // 2} for k, s in enumerate(nested(6))]
    _, others, _ = relabelled(samples, batch="run")
    assert len(others) == 18
    assert all(other.groupby("batch")["group"].nunique().eq(1).all() for other in others)


def test_a_donor_has_one_label_in_all_its_visits_and_cell_types():
    samples = [
        s | {"visit": f"{s['donor']} {visit}", "type": kind}
        for k, s in enumerate(nested())
        for visit in range(1 + k % 3)
        for kind in "BT"
    ]
    _, others, _ = relabelled(samples, sample="visit", cell_type="type")
    assert len(others) > 50
    for other in others:
        assert other.groupby("donor")["group"].nunique().eq(1).all()
        assert other.drop_duplicates("donor")["group"].value_counts().tolist() == [4, 4]


def test_pairs_swap_and_unpaired_donors_trade():
    _, others, _ = relabelled(paired(3) + nested(3), draws=60)
    for other in others:
        assert other[other["donor"].str.startswith("d")].groupby("donor")["group"].nunique().eq(2).all()
        assert other["group"].value_counts().tolist() == [6, 6]
    assert len({tuple(one.loc[~one["donor"].str.startswith("d"), "group"]) for one in others}) > 10


def test_an_interaction_trades_the_genotypes_of_whole_donors():
    samples = [s | {"genotype": "AB"[s["donor"] > "d2"]} for s in paired(6)]
    real, others, _ = relabelled(samples, interaction="genotype")
    assert len(others) == 18
    for other in others:
        assert other["group"].equals(real["group"])
        assert other.groupby("donor")["genotype"].nunique().eq(1).all()


def test_a_trend_within_donors_is_reversed_whole():
    samples = [{"donor": f"d{donor}", "group": "", "dose": day} for donor in range(4) for day in range(5)]
    real, others, _ = relabelled(samples, condition="dose", reference=None)
    assert len(others) == 14
    for other in others:
        assert other.groupby("donor")["dose"].corr(real["dose"]).abs().to_numpy() == pytest.approx(1)
