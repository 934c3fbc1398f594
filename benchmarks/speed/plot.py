"""The picture of our seconds beside each family's fastest peer."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sizes import SIZES

_OURS, _THEIRS = "#0072b2", "#d55e00"


def draw(times: pd.DataFrame, path: Path) -> None:
    fastest = times.dropna().groupby(["size", "workflow"], sort=False)[["call", "theirs"]].min()
    figure = Figure((10, 4), layout="constrained")
    for axes, (size, (cells, genes, *_)) in zip(
        figure.subplots(1, 3, sharey=True), SIZES.items(), strict=True
    ):
        own = fastest.loc[size][::-1]
        axes.hlines(own.index, own["call"], own["theirs"], "#bbbbbb")
        axes.plot(own["call"], own.index, "o", color=_OURS, label="scverdict, the whole call")
        axes.plot(own["theirs"], own.index, "s", color=_THEIRS, label="the fastest peer")
        axes.set(xscale="log", xlabel="CPU seconds", title=f"{size}: {cells:,} cells × {genes:,} genes")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
