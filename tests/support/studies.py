"""Small seeded studies with a design that the test spells out."""

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

PAIRED = {"condition": "group", "reference": "ctrl", "donor": "donor"}
#: Labels that a page, a spreadsheet or a table's reader might take for something else.
AWKWARD_TYPE = "</script><b>T+/&amp;</b>"
AWKWARD_GENES = ['<img src=x onerror="window.injected=1">', "MARCH1", "=SUM(1)", "NA"]


def paired(donors=4, levels=("ctrl", "stim")):
    return [{"donor": f"d{donor}", "group": level} for donor in range(donors) for level in levels]


def nested(per_group=4, levels=("ctrl", "stim")):
    return [{"donor": f"{level}_{donor}", "group": level} for level in levels for donor in range(per_group)]


def make_study(samples, cells=40, genes=60, log2fc=2.0, changed=6, sample_sd=0.1, seed=0):
    """Gamma-Poisson counts. The first `changed` genes move by `log2fc` in "stim", up and down in turn.

    A sample may give its own "cells", and a "dose" that scales the effect in place of its group.
    """
    rng = np.random.default_rng(seed)
    level = np.exp(rng.normal(0.7, 0.7, genes))
    truth = np.where(np.arange(genes) < changed, log2fc * (-1.0) ** np.arange(genes), 0)
    donors = {sample.get("donor"): rng.normal(0, sample_sd, genes) for sample in samples}
    blocks, labels = [], []
    for sample in samples:
        size = sample.get("cells", cells)
        dose = sample.get("dose", sample["group"] == "stim")
        mean = (
            level
            * 2 ** (truth * dose)
            * np.exp(donors[sample.get("donor")] + rng.normal(0, sample_sd, genes))
        )
        blocks.append(rng.poisson(rng.gamma(4, np.outer(rng.lognormal(0, 0.25, size), mean) / 4)))
        labels += [{key: value for key, value in sample.items() if key != "cells"}] * size
    return anndata.AnnData(
        csr_matrix(np.vstack(blocks).astype(np.int32)),
        obs=pd.DataFrame(labels, index=[f"cell{index}" for index in range(len(labels))]),
        var=pd.DataFrame({"true_log2fc": truth}, index=[f"g{index:03}" for index in range(genes)]),
    )


def with_counts(study, edit):
    """A copy whose dense counts `edit` has changed in place."""
    dense = study.X.toarray().astype(float)
    edit(dense)
    return anndata.AnnData(csr_matrix(dense), obs=study.obs.copy(), var=study.var.copy())


def assert_same_numbers(first, second, rtol=1e-8, by=("workflow", "gene")):
    columns = ["effect", "standard_error", "log10_pvalue", "qvalue"]
    a, b = (table.sort_values(list(by))[columns].to_numpy(float) for table in (first, second))
    assert np.isfinite(a[:, 2]).any()
    np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol)
