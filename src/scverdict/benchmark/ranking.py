"""From the scores of single data sets to the standing of each workflow."""

import numpy as np
import pandas as pd

from scverdict.benchmark.task import CONTROLS

#: A workflow is valid in a regime where its mean false discovery proportion is at most this.
VALID_FDP = 0.1
GOOD, INTERMEDIATE, POOR = "Good", "Intermediate", "Poor"
#: Cells × genes of the two studies on which Nguyen 2023 grades speed.
_LUAD, _COVID = 7_728 * 10_278, 100_361 * 7_242
_SIGN_BASELINE = "Raw_Wilcox"


def regime_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Per regime and workflow: mean scores, validity, and the gap to the best valid workflow."""
    done = scores[scores["status"] == "ok"]
    grouped = done.groupby(["regime", "workflow"], sort=False)
    means = grouped.mean(numeric_only=True).drop(columns="replicate")
    means.insert(0, "data_sets", grouped.size())
    means = means.reset_index()
    means["valid"] = means["fdp"] <= VALID_FDP
    rivals = means[means["valid"] & ~means["workflow"].isin(CONTROLS)].groupby("regime")
    for score in ("f05", "paupr"):
        means[f"{score}_behind_best"] = means["regime"].map(rivals[score].max()) - means[score]
    return means


def leaderboard(scores: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    """Per workflow: means over the regimes with changed genes, each regime counting once, and the costs."""
    changed = means[means["f05"].notna()].groupby("workflow")
    board = changed[["f05", "paupr", "fdp", "power", "auroc"]].mean().reindex(means["workflow"].unique())
    board.insert(0, "regimes", changed.size())
    board.insert(1, "valid_in", changed["valid"].sum())
    board[["regimes", "valid_in"]] = board[["regimes", "valid_in"]].fillna(0).astype(int)
    timed = scores.dropna(subset="cpu_seconds").groupby("workflow")
    board["cpu_seconds"] = timed["cpu_seconds"].mean()
    board["peak_memory_mb"] = timed["peak_memory_mb"].max()
    board["scalability"] = pd.Series({name: scalability(rows) for name, rows in timed}, dtype=float)
    board = board.sort_values(["regimes", "f05"], ascending=False, kind="stable")
    return board.rename_axis("workflow").reset_index()


def scalability(timed: pd.DataFrame) -> float:
    """α, the slope of seconds on √(cells × genes); NaN where the data sets are of nearly one size."""
    size = np.sqrt(timed["cells"].to_numpy(float) * timed["genes"].to_numpy(float))
    return float(np.polyfit(size, timed["cpu_seconds"], 1)[0]) if size.max() >= 1.5 * size.min() else np.nan


def _graded(good: pd.Series, poor: pd.Series) -> pd.Series:
    return pd.Series(np.select([good, poor], [GOOD, POOR], INTERMEDIATE), good.index, dtype=object)


def _false_calls(scores: pd.DataFrame) -> pd.Series:
    nulls = scores[scores["changed_genes"].fillna(1) == 0].groupby(["workflow", "regime"])
    discovers = (nulls["false_discoveries"].median() > 0).groupby("workflow")
    liberal = (nulls["false_positive_pct"].median() > 5).groupby("workflow").any()
    return _graded(~discovers.any() & ~liberal, discovers.all() & liberal)


def _sign_preservation(scores: pd.DataFrame) -> pd.Series:
    """By the excess of median sign errors over Raw_Wilcox's, as a share of the span of their quartiles.

    The paper takes the absolute difference, which would grade a workflow down for making fewer errors.
    """
    errors = scores.dropna(subset="sign_error_pct").groupby(["workflow", "regime"])["sign_error_pct"]
    quartiles = pd.DataFrame(
        {name: errors.quantile(at) for name, at in (("low", 0.25), ("mid", 0.5), ("high", 0.75))}
    )
    quartiles = quartiles[errors.size() >= 3]
    if _SIGN_BASELINE not in quartiles.index.get_level_values(0):
        return pd.Series(dtype=object)
    both = quartiles.join(quartiles.loc[_SIGN_BASELINE], on="regime", how="inner", rsuffix="_raw")
    span = np.maximum((both["high"] - both["low_raw"]).abs(), (both["high_raw"] - both["low"]).abs())
    excess = (100 * (both["mid"] - both["mid_raw"]).clip(lower=0) / span).fillna(0).groupby("workflow").mean()
    return _graded(excess < 30, excess > 60)


def _speed(scores: pd.DataFrame) -> pd.Series:
    """The time on the largest data set, scaled in proportion to the paper's two studies."""
    timed = scores.dropna(subset="cpu_seconds").assign(size=lambda rows: rows["cells"] * rows["genes"])
    largest = timed.sort_values("size").groupby("workflow").last()
    minutes = (largest["cpu_seconds"] / largest["size"]).astype(float) / 60
    return _graded(minutes * _COVID < 10, (minutes * _LUAD > 30) | (minutes * _COVID > 180))


def _known_genes(known: pd.DataFrame | None) -> pd.Series:
    if known is None or "pauc" not in known:
        return pd.Series(dtype=object)
    known = known.dropna(subset="pauc")
    first = known[known["regime"] == known["regime"].iloc[0]].set_index("workflow")
    rank, found = first["pauc"].rank(method="min", ascending=False), first["ks_pvalue"] < 0.01
    return _graded(found & (rank <= 10), ~found | (rank > 20))


def grades(scores: pd.DataFrame, board: pd.DataFrame, known: pd.DataFrame | None) -> pd.DataFrame:
    """Nguyen 2023's grades, where the run has something to grade by. Known genes go by the first regime."""
    done = scores[scores["status"] == "ok"]
    alpha = board.set_index("workflow")["scalability"].dropna()
    columns = {
        "known_genes": _known_genes(known),
        "false_calls": _false_calls(done),
        "sign_preservation": _sign_preservation(done),
        "speed": _speed(done),
        "scalability": _graded(alpha < 1, alpha > 2),
    }
    workflows = pd.Index([name for name in board["workflow"] if name not in CONTROLS], name="workflow")
    return pd.DataFrame({name: grade.reindex(workflows) for name, grade in columns.items()}).reset_index()
