"""A study too large for the page to hold exactly."""

import pandas as pd
from support.browsers import chromium_only
from support.commands import read_output

import scverdict
from scverdict.report.analysis import store


@chromium_only
def test_called_genes_stay_exact_and_the_rest_says_that_it_is_rounded(
    analysed, browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "_ROOM", 0)
    monkeypatch.setattr(store, "_EXACT_ROWS", 0)
    analysis = scverdict.load(analysed)
    analysis.save(tmp_path)
    browser.open(tmp_path / "report.html", "at=genes")
    assert "rounded" not in browser.download("#download").name
    assert "rounded" not in browser.texts("[data-name=gene] figcaption")[0]
    browser.enter("#show", "all")
    file = browser.download("#download")
    assert file.name.endswith("_rounded.tsv")
    rounded = read_output(file)
    exact = read_output(analysed / "genes.tsv").query("cell_type == @rounded.cell_type[0]").reset_index()
    assert list(rounded["symbol"]) == list(exact["symbol"])
    pd.testing.assert_series_equal(rounded["log2fc"], exact["log2fc"], atol=0.005001, rtol=0)
    pd.testing.assert_frame_equal(
        rounded[["pvalue", "qvalue"]], exact[["pvalue", "qvalue"]], rtol=0.007, atol=0
    )
    browser.enter("#find", "g077")
    assert "rounded to 6 levels" in browser.texts("[data-name=gene] figcaption")[0]
