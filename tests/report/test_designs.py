"""A gene is drawn against whatever its contrast is about."""

from itertools import product

import pytest
from support.browsers import chromium_only
from support.studies import make_study

import scverdict

HYPOTHESES = {
    "stim - ctrl": ("group", ["ctrl", "stim"]),
    "day": ("day", ["samples"]),
    "group:day": ("group and day", ["ctrl", "stim"]),
    "site": ("site", ["x", "y", "z"]),
    "group:site": ("group and site", ["x: ctrl", "x: stim", "y: ctrl", "y: stim", "z: ctrl", "z: stim"]),
}


@pytest.fixture(scope="session")
def analysis():
    samples = [
        {"donor": f"d{k}", "group": ("ctrl", "stim")[k % 2], "site": "xyz"[k % 3], "day": day}
        for k, day in product(range(12), (0, 2, 5))
    ]
    return scverdict.analyze(
        make_study(samples, cells=12),
        formula="~ group * day + group * site",
        hypothesis=list(HYPOTHESES),
        donor="donor",
        workflow="Mixed",
    )


@chromium_only
def test_the_page_draws_each_hypothesis_by_its_own_columns(analysis, browser, tmp_path):
    analysis.save(tmp_path)
    browser.open(tmp_path / "report.html", "at=genes")
    for compared, (title, groups) in zip(analysis.outputs.comparisons, HYPOTHESES.values(), strict=True):
        browser.enter(".chooser select", compared.name)
        browser.settle()
        plot = browser.run("(({data, layout}) => ({data, layout}))(figureNamed('gene').plot)")
        assert plot["layout"]["xaxis"]["title"]["text"] == title
        assert [trace["name"] for trace in plot["data"][1:]] == groups
        assert sum(len(trace["x"]) for trace in plot["data"][1:]) == 36
        assert browser.run("figureNamed('volcano').plot.data.flatMap(({x}) => x).length") > 10


def test_a_notebook_draws_each_hypothesis(analysis):
    for compared in analysis.outputs.comparisons:
        dots = analysis.plot_gene("g000", contrast=compared.contrast).data[1]
        assert (set(dots.x) == {0, 2, 5}) == ("day" in compared.columns)
        assert analysis.plots(contrast=compared.contrast)["volcano"].to_matplotlib().axes
