"""From the counts of each split and cell type to the measures, with their standard errors over the splits."""

import numpy as np
import pandas as pd

#: edgeR as people run it: sums per donor, filterByExpr, TMM and the quasi-likelihood F-test.
BASELINE = "Pseudobulk_edgeR_Cov"
COUNTS = ("calls", "judged", "same_sign", "confirmed", "false", "unchanged")
_KEY = ["contrast", "donors"]


def measures(splits: pd.DataFrame) -> pd.DataFrame:
    """A row per contrast, number of donors a side and workflow."""
    rows = []
    for key, size in splits.groupby(_KEY, sort=False):
        baseline = size[size["workflow"] == BASELINE]
        for name, own in size.groupby("workflow", sort=False):
            n_splits = own["split"].nunique()
            row = dict(zip(_KEY, key, strict=True)) | {"workflow": name, "splits": n_splits}
            row["cell_types"] = len(own[["split", "cell_type"]].drop_duplicates()) / n_splits
            rows.append(
                row | _confirmed(own, baseline) | _false(own) | {"not_run": (own["status"] != "ok").mean()}
            )
    return pd.DataFrame(rows)


def _mean(name: str, per_split: pd.Series) -> dict[str, float]:
    return {name: per_split.mean(), f"{name}_se": per_split.sem()}


def _ratio(name: str, above: pd.Series, below: pd.Series) -> dict[str, float]:
    """Of the sums over the splits, with its standard error by the delta method."""
    ratio = above.sum() / below.sum() if below.sum() else np.nan
    return {name: ratio, f"{name}_se": (above - ratio * below).sem() / (below.mean() or np.nan)}


def _confirmed(own: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, float]:
    own, baseline = (
        rows[rows["measure"] == "confirmed"].groupby("split")[list(COUNTS[:4])].sum()
        for rows in (own, baseline)
    )
    return (
        {"calls": own["calls"].mean()}
        | _mean("confirmed", own["confirmed"])
        | _ratio("times_edger", own["confirmed"], baseline["confirmed"])
        | _ratio("same_sign", own["same_sign"], own["judged"])
    )


def _false(own: pd.DataFrame) -> dict[str, float]:
    null, thinned = (own[own["measure"] == name] for name in ("null", "thinned"))
    totals = thinned.groupby("split")[["calls", "false"]].sum()
    shares = thinned["false"] / thinned["calls"].clip(lower=1)
    return (
        _mean("null_calls", (null["calls"] > 0).groupby(null["split"]).mean())
        | _mean("true_calls", totals["calls"] - totals["false"])
        | _mean("fdp", totals["false"] / totals["calls"].clip(lower=1))
        | _mean("fdp_per_type", shares.groupby(thinned["split"]).mean())
        | _mean("unchanged_type_calls", thinned.loc[thinned["unchanged"] == 1, "calls"] > 0)
    )
