"""What holds for all three reports: in print, and on a phone."""

import pypdfium2
import pytest
import yaml
from support.browsers import chromium_only
from support.commands import run_command
from support.studies import PAIRED, make_study, paired

FIGURES = {
    "analysed": {
        "volcano",
        "gene",
        "gene_in_cell_types",
        "genes_by_cell_type",
        "leaderboard",
        "gene_sets",
        "variance",
        "sample_pca",
    },
    "planned": {"power_by_donors", "power_by_cells"},
    "benchmarked": {"standing", "pvca", "tsne_batch", "f05", "precision", "false_discoveries", "grades"},
}
SHOWN = "[...document.querySelectorAll('.figure')].filter((one) => one.getClientRects().length)"


@pytest.fixture(scope="session")
def planned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planned")
    make_study(paired(), genes=200).write_h5ad(folder / "pilot.h5ad")
    assert run_command("power", folder / "pilot.h5ad", **PAIRED, outdir=folder / "out").exit_code == 0
    return folder / "out"


@pytest.fixture(scope="session")
def benchmarked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarked")
    small = {"genes": 300, "batch_cells": [40, 50], "de_effect": 0.6, "dropout_midpoint": None}
    regimes = [
        {"name": "changed", "simulator": "splatter", "settings": small, "replicates": 2},
        {"name": "null", "simulator": "li", "settings": {"genes": 200, "de_share": 0}},
    ]
    workflows = ["Raw_Wilcox", "limmatrend_Cov", "limma_BEC_Wilcox"]
    suite = folder / "suite.yaml"
    suite.write_text(yaml.safe_dump({"recipe": "paper", "workflows": workflows, "regimes": regimes}))
    assert run_command("benchmark", suite, outdir=folder / "out", threads=1).exit_code == 0
    return folder / "out"


@pytest.mark.parametrize("run", FIGURES)
def test_a_fresh_page_prints_every_figure_and_whole_tables(browser, run, request):
    browser.open(request.getfixturevalue(run) / "report.html")
    # Each figure's axis titles and each table's last cells, as they stand while the page is printed.
    browser.run(
        f"""addEventListener('beforeprint', () => window.printed = {{
            names: {SHOWN}.map((one) => one.dataset.name),
            blank: {SHOWN}.filter((one) => !one.querySelector('.main-svg .trace, .hm')).length,
            titles: {SHOWN}.flatMap((one) => [...one.querySelectorAll('.xtitle')].map((t) => t.textContent)),
            tables: [...document.querySelectorAll('table')].filter((one) => one.getClientRects().length)
                .map((one) => [one.parentElement.scrollWidth - one.parentElement.clientWidth,
                    one.rows[one.rows.length - 1].innerText]),
            pages: [...document.querySelectorAll('#gene-list tbody tr')].length,
        }})"""
    )
    pages = pypdfium2.PdfDocument(browser.pdf())
    text = "".join("".join(page.get_textpage().get_text_bounded().split()) for page in pages)
    printed = browser.run("window.printed")
    assert set(printed["names"]) >= FIGURES[run]
    assert printed["blank"] == 0
    assert printed["titles"]
    assert [title for title in printed["titles"] if "".join(title.split()) not in text] == []
    for overhang, last_row in printed["tables"]:
        assert overhang <= 0
        assert all(word in text for word in last_row.split() if word.isalnum())
    assert run != "analysed" or printed["pages"] > 20


@pytest.mark.parametrize("run", FIGURES)
def test_nothing_overflows_on_a_phone_and_no_figure_holds_a_swipe(browser, run, request):
    browser.open(request.getfixturevalue(run) / "report.html", width=390, height=800)
    browser.run("figures.forEach((figure) => figure.draw())")
    assert browser.run("document.documentElement.scrollWidth") <= 390
    assert browser.run(f"{SHOWN}.every((one) => one.querySelector('.plot').layout.dragmode === false)")
    crowded = browser.run(
        f"""{SHOWN}.filter((one) => {{
            const boxes = [...one.querySelectorAll('.xtick text, .ytick text, .legendtext, .xtitle, .ytitle')]
                .filter((text) => !/rotate\\((?!-?9?0,)/.test(text.getAttribute('transform')))
                .map((text) => text.getBoundingClientRect());
            const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
            return boxes.some((a, k) => boxes.slice(0, k).some((b) => overlap(a, b)));
        }}).map((one) => one.dataset.name)"""
    )
    assert crowded == []


@chromium_only
def test_a_swipe_over_a_figure_scrolls_the_page(browser, analysed):
    browser.open(analysed / "report.html", width=390, height=800)
    browser.run("figureNamed('volcano').element.scrollIntoView()")
    browser.settle()
    before = browser.run("scrollY")
    session = browser.page.context.new_cdp_session(browser.page)
    for kind, y in [("Start", 350), *(("Move", y) for y in range(330, 140, -20)), ("End", None)]:
        points = [{"x": 220, "y": y}] if y else []
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    browser.until(f"scrollY > {before + 100}")
