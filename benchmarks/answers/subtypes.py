"""Real control monocytes whose share of FCGR3A+ cells goes from 11% to 35%, with planted genes or none."""

import anndata
import numpy as np
import pandas as pd

import scverdict
from answers.material import study

OPTIONS = {"condition": "arm", "reference": "a", "donor": "donor", "workflow": ["Mixed"], "threads": 1}


def monocytes(seed: int, planted: int) -> tuple[anndata.AnnData, set[str]]:
    """Each donor's cells are dealt to two arms. The first `planted` of the abundant genes are halved in b."""
    rng, (counts, cells, genes) = np.random.default_rng(seed), study("kang_ctrl_null", "all")
    cells, parts = cells.reset_index(drop=True), []
    for _, own in cells.groupby("donor"):
        common, rare = (
            rng.permutation(own.index[own["cell_type"].str.startswith(name)]) for name in ("CD14", "FCGR3A")
        )
        size = int(min(len(common) / 1.54, len(rare) / 0.46))
        first = rng.binomial(size, 0.11)
        second = min(rng.binomial(size, 0.35), len(rare) - first)
        parts.append(cells.loc[[*rare[:first], *common[: size - first]]].assign(arm="a"))
        parts.append(
            cells.loc[[*rare[first:][:second], *common[size - first :][: size - second]]].assign(arm="b")
        )
    obs = pd.concat(parts)[["donor", "arm", "cell_type"]].rename(columns={"cell_type": "fine"})
    values = counts[obs.index].toarray().astype(int)
    changed = rng.permutation(np.flatnonzero(values.mean(axis=0) > 0.2))[:planted]
    cut = np.ix_(obs["arm"] == "b", changed)
    values[cut] = rng.binomial(values[cut], 0.5)
    data = anndata.AnnData(values, obs.set_axis(obs.index.astype(str)), genes.set_index("gene")[[]])
    return data, set(genes["gene"][changed])


def measured(seed: int) -> dict[str, int]:
    row = {}
    for planted in (0, 100):
        data, changed = monocytes(seed, planted)
        called = scverdict.analyze(data, **OPTIONS).genes.query("called")
        real, flagged = called["gene"].isin(changed), called["flags"].str.contains("subtype shift")
        row |= {f"{planted} planted: other calls": (~real).sum(), f"{planted}: flagged": flagged[~real].sum()}
    row |= {"planted and called": real.sum(), "of those, flagged": flagged[real].sum()}
    workflows = ["Mixed", "Pseudobulk_edgeR_Cov"]
    adjusted = scverdict.test(data, **OPTIONS | {"covariate": ["fine"], "workflow": workflows})
    for name, own in adjusted.query("qvalue < 0.05").groupby("workflow"):
        row |= {f"adjusted {name}: true": own["gene"].isin(changed).sum(), f"{name}: all": len(own)}
    return row


if __name__ == "__main__":
    print(pd.DataFrame(map(measured, range(5))).mean().round(1).to_string())
