from itertools import product

import numpy as np
import pytest
from support.studies import PAIRED, make_study, nested, paired

from scverdict.options import Options
from scverdict.study.prepare import prepare
from scverdict.verdict.relabelling import relabellings


def design_and_relabellings(samples, **options):
    study, _ = prepare(make_study(samples, cells=10), Options.parse(PAIRED | options))
    design = study.outlines[-1].design
    return design, relabellings(design, 40, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (paired(2), 1),
        (paired(3) + nested(1, ["ctrl"]), 3),
        (paired(4), 7),
        (nested(2), 2),
        (nested(3), 9),
        (nested(4), 34),
        (nested(6), 40),
    ],
)
def test_the_real_labels_and_mirror_images_do_not_count(samples, expected):
    assert len(design_and_relabellings(samples)[1]) == expected


def test_labels_stay_within_their_batch_and_other_conditions_keep_theirs():
    samples = [s | {"run": k % 2} for k, s in enumerate(nested(4, ["ctrl", "other", "stim"]))]
    design, others = design_and_relabellings(samples, batch="run")
    assert len(others) == 17
    for other in others:
        assert np.bincount(design.block, other.tested).tolist() == [2, 2]
        assert ((other.side == -1) == (design.side == -1)).all()


def test_an_interaction_trades_the_genotypes_of_whole_donors():
    samples = [s | {"genotype": "AB"[s["donor"] > "d2"]} for s in paired(6)]
    design, others = design_and_relabellings(samples, interaction="genotype")
    assert len(others) == 9
    for other in others:
        assert other.samples["condition"].equals(design.samples["condition"])
        assert other.samples.groupby("donor")["interaction"].nunique().eq(1).all()


def test_a_trend_within_donors_is_reversed_whole():
    samples = [
        {"donor": f"d{donor}", "group": "", "dose": day * 1e-10} for donor in range(4) for day in range(5)
    ]
    design, others = design_and_relabellings(samples, condition="dose", reference=None)
    assert len(others) == 7
    for other, donor in product(others, range(4)):
        own = design.donor == donor
        assert abs(np.corrcoef(other.tested[own], design.tested[own])[0, 1]) == pytest.approx(1)
