"""Finding genes in the report of `analyze`, and taking them away."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.studies import AWKWARD_GENES, AWKWARD_TYPE

import scverdict

LISTED = "#gene-list tbody td:first-child"


@pytest.fixture
def page(browser, analysed):
    browser.open(analysed / "report.html", "at=genes")
    browser.settle()
    return browser


@pytest.fixture(scope="module")
def genes(analysed):
    return scverdict.load(analysed).genes.query("cell_type == @AWKWARD_TYPE")


def figure(name):
    return f'.figure[data-name="{name}"]'


def traces(page, name):
    page.settle()
    return page.run(f"document.querySelector('{figure(name)} .plot').data")


def test_the_download_is_the_called_rows_of_genes_tsv(page, analysed, genes):
    header, *lines = (analysed / "genes.tsv").read_text().splitlines()
    called = [lines[row] for row in genes.index[genes["called"]]]
    assert len(called) > 20
    assert page.download("#download").read_text().splitlines() == [header, *called]
    page.enter("#show", "lower")
    lower = [lines[row] for row in genes.index[genes["called"] & (genes["log2fc"] < 0)]]
    assert page.download("#download").read_text().splitlines() == [header, *lower]


def test_the_volcano_has_every_called_gene_and_a_click_shows_one(page, genes):
    shown = [name for trace in traces(page, "volcano")[1:3] for name in trace["text"]]
    assert len(shown) == genes["called"].sum()
    boxes = page.run(
        f"[...document.querySelectorAll('{figure('volcano')} .annotation-text')]"
        ".map((label) => label.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) >= 5
    for k, a in enumerate(boxes):
        for b in boxes[:k]:
            assert (
                a["right"] < b["left"]
                or b["right"] < a["left"]
                or a["bottom"] < b["top"]
                or b["bottom"] < a["top"]
            )
    page.click(f"{figure('volcano')} .trace:nth-child(2) .point")
    clicked = page.until("view.get('gene')")
    assert genes.set_index("gene").loc[clicked, "log2fc"] < 0


def test_any_gene_shows_in_each_donor_with_its_interval(page, analysed, genes):
    page.enter("#find", "G077")
    assert page.texts(LISTED) == ["g077"]
    sums = scverdict.load(analysed).samples
    sums = sums[sums.obs["cell_type"] == AWKWARD_TYPE]
    expected = np.log2(1 + 1e6 * sums.to_df()["g077"] / sums.to_df().sum(axis=1))
    lines, *dots = traces(page, "gene")
    for trace, level in zip(dots, ("ctrl", "stim"), strict=True):
        np.testing.assert_allclose(trace["y"], expected[sums.obs["condition"] == level], atol=0.01)
    assert lines["x"].count(None) == 5
    own = genes.set_index("gene").loc["g077"]
    (caption,) = page.texts(f"{figure('gene')} figcaption > span:first-child")
    assert f"interval {own['log2fc_low']:.2f} to {own['log2fc_high']:.2f}" in caption
    assert page.texts("#gene-card td:first-child") == list(
        scverdict.load(analysed).samples.obs["cell_type"].unique()
    )
    assert any(text.startswith("not tested") and "2 or more" in text for text in page.texts("#gene-card td"))


def test_a_pasted_list_tells_untested_genes_from_typos(page):
    page.enter("#find", "march1, g149\nNOSUCH1\t=SUM(1)")
    assert set(page.texts(LISTED)) == {"MARCH1", "=SUM(1)", "g149"}
    assert page.texts("#found") == ["Found 3 genes. Not in the data: NOSUCH1."]
    assert page.texts("#gene-list tbody td:last-child")[-1] == "not tested: too few counts"


def test_a_saved_figure_says_what_it_is_of(page):
    page.enter(".chooser select", "B: stim vs ctrl")
    svg = page.download(f"{figure('volcano')} [data-format=svg]")
    assert svg.name == "volcano_B_stim_vs_ctrl.svg"
    assert all(text in svg.read_text() for text in ("B: stim vs ctrl", "log2 fold change"))
    png = page.download(f"{figure('gene')} [data-format=png]")
    assert png.name.endswith("_in_B_stim_vs_ctrl.png")
    assert png.read_bytes().startswith(b"\x89PNG")


def test_the_view_survives_a_reload(page):
    page.enter(".chooser select", "B: stim vs ctrl")
    page.enter("#show", "tested")
    page.click("#gene-list th:nth-child(2) button")
    page.click("#gene-list [data-step='1']")
    page.click("#gene-list tbody tr:nth-child(3) td:nth-child(2)")
    before = page.texts("#gene-list td, #gene-name, #gene-list .count")
    changes = list(map(float, page.texts("#gene-list td:nth-child(2)")))
    assert changes == sorted(changes)
    assert page.texts("#gene-name")[0].startswith(page.texts(LISTED)[2])
    page.reload()
    assert page.texts("#gene-list td, #gene-name, #gene-list .count") == before
    menus = page.run("[...document.querySelectorAll('[data-key=comparison] select')].map((one) => one.value)")
    assert set(menus) == {"B: stim vs ctrl"}


def test_a_pathway_gives_its_direction_and_leads_to_its_genes(page):
    assert page.texts("#pathways tbody tr:first-child td")[:2] == ["rising", "higher in stim"]
    assert "rising, higher in stim" in page.texts("#answer .lead")[0]
    page.click("#pathways tbody a")
    page.until("view.get('find')")
    page.settle()
    assert len(page.texts(LISTED)) >= 5
    assert set(page.texts(LISTED)) <= {f"g{k:03}" for k in range(4, 30, 2)}


def test_markup_stays_text(page):
    page.enter("#find", AWKWARD_GENES[0])
    page.settle()
    assert page.texts(LISTED) == AWKWARD_GENES[:1]
    assert AWKWARD_GENES[0] in page.texts(".annotation-text")
    assert AWKWARD_TYPE in page.texts("#gene-card td")
    assert page.run("[document.querySelectorAll('main img, main b').length, window.injected ?? 0]") == [0, 0]


def test_the_workbook_has_the_tested_genes_and_keeps_names_as_text(analysed, genes):
    book = openpyxl.load_workbook(analysed / "genes.xlsx")
    assert set(book.sheetnames) == {"B", AWKWARD_TYPE.replace("/", "_"), "Columns"}
    header, *rows = book[AWKWARD_TYPE.replace("/", "_")].iter_rows()
    table = pd.DataFrame(rows, columns=[cell.value for cell in header])
    tested = genes.dropna(subset="pvalue")
    assert [cell.value for cell in table["symbol"]] == list(tested["symbol"])
    assert {(cell.data_type, cell.number_format) for cell in table["symbol"]} == {("s", "@")}
    np.testing.assert_allclose([cell.value for cell in table["qvalue"]], tested["qvalue"], rtol=1e-9)
    meanings = dict(book["Columns"].values)
    assert all(meanings[column] for column in genes.columns)
