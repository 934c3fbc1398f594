"""Hedges' g and RISC's quasi-Poisson test."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.sparse import csc_array
from support.observations import cells
from support.reference import SMALL, r_result, r_step

from scverdict.de import hedges, quasi_poisson
from scverdict.recipes import PAPER

#: Genes: all zero, constant, constant within groups, absent from the reference.
AWKWARD = np.array([[0, 0.1, 1, 0]] * 5 + [[0, 0.1, 2, 0]] * 2 + [[0, 0.1, 2, 3]])


def corrected(values, group):
    return cells(np.ones(values.shape), group, corrected=csc_array(values))


def test_quasi_poisson_matches_risc():
    group = (pd.read_csv(SMALL / "cells.tsv", sep="\t")["group"] == "case").to_numpy(int)
    ours = quasi_poisson.test(corrected(r_step("RISC.corrected").to_numpy().T, group), PAPER)
    expected = r_result("small_4b", "RISC_QP")
    assert_allclose(ours.effect, expected["effect"], atol=1e-5)
    assert_allclose(ours.log10_pvalue, np.log10(expected["pvalue"]), atol=1e-3)


def test_quasi_poisson_gives_a_group_of_zeros_a_finite_effect():
    ours = quasi_poisson.test(corrected(AWKWARD, [0] * 5 + [1] * 3), PAPER)
    assert_allclose(np.sign(ours.effect.round(9)), [0, 0, 1, 1])
    assert np.isfinite(ours.effect).all()
    assert_allclose(ours.log10_pvalue, [0, np.nan, np.nan, 0])


def test_hedges_g_without_spread():
    ours = hedges.test(corrected(AWKWARD, [0] * 5 + [1] * 3), PAPER)
    assert_allclose(ours.effect, [0, 0, np.nan, 1 - 3 / 23])
