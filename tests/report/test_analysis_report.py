"""The report of `analyze`, in a browser."""

import re
import shutil
from dataclasses import replace

import anndata
import pytest
from playwright.sync_api import expect, sync_playwright
from support.studies import PAIRED, make_study, paired

import scverdict
from scverdict.report.analysis import analysis_page

GENE = '<img src=x onerror="window.injected=1">'
LABEL = "</script><b>T&amp;</b>"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    study = make_study([s | {"type": kind} for kind in (LABEL, "B") for s in paired()], cells=20, genes=150)
    study.var_names = [GENE, *study.var_names[1:]]
    study.obs["group"] = study.obs["group"].replace("stim", '<a href="#">up</a>')
    folder = tmp_path_factory.mktemp("report")
    scverdict.analyze(study, **PAIRED, cell_type="type", workflow="Raw_Wilcox").save(folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 7000}, offline=True)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        page.goto((folder / "report.html").as_uri())
        yield page
        assert problems == []


@pytest.mark.browser
def test_every_figure_is_drawn_and_markup_stays_text(page):
    expect(page.locator(".plot:visible:not(.js-plotly-plot)")).to_have_count(0, timeout=60_000)
    assert page.locator(".js-plotly-plot").count() >= 10
    assert page.locator("h2").all_text_contents()[:2] == ["Verdict", "Genes"]
    assert GENE in page.locator("td").all_text_contents()
    assert LABEL in page.locator("td").all_text_contents()
    assert '<a href="#">up</a>' in page.locator(".legendtext").all_text_contents()
    assert page.locator("main img, main b, main a").count() == 0
    assert page.evaluate("window.injected") is None


@pytest.mark.browser
def test_gene_tables_search_and_sort(page):
    table = page.locator("#section-2 .table:visible")
    table.get_by_role("searchbox").fill("G07")
    assert sorted(table.locator("td:first-child").all_text_contents()) == [f"g07{k}" for k in range(10)]
    table.get_by_role("searchbox").fill("")
    table.get_by_role("button", name="log2 FC", exact=True).click()
    values = list(map(float, table.locator("td:nth-child(2)").all_text_contents()))
    assert values == sorted(values)
    assert values[0] < -1.5


@pytest.mark.browser
def test_figures_save_as_svg(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as SVG").first.click()
    assert download.value.suggested_filename == "volcano.svg"
    assert "log2 fold change" in download.value.path().read_text()


@pytest.mark.browser
def test_choosing_a_comparison_switches_every_section(page):
    page.locator("select").first.select_option(index=1)
    assert page.locator("select").evaluate_all("all => all.map(one => one.selectedIndex)") == [1, 1, 1]
    page.locator("select").first.select_option(index=0)


def test_twenty_cell_types_stay_under_15_mb():
    one = scverdict.analyze(
        make_study(paired(3), cells=170, genes=8000, changed=800), **PAIRED, workflow="Mixed"
    )
    outlines = tuple(replace(one.study.outlines[0], cell_type=f"type {k}") for k in range(20))
    fits = replace(one.fits, study=replace(one.study, outlines=outlines), outcomes=one.fits.outcomes * 20)
    checks = replace(one.checks, positions=one.checks.positions * 20)
    twenty = replace(one, fits=fits, auditions=one.auditions * 20, checks=checks)
    assert len(analysis_page(twenty, one.record["versions"]).encode()) < 15e6


@pytest.fixture(scope="module")
def one_type_responds():
    """B cells do not respond, T cells do, and there are too few donors of NK cells."""
    quiet = make_study([s | {"type": "B"} for s in paired()], cells=20, genes=150, changed=0)
    samples = [s | {"type": "T"} for s in paired()] + [s | {"type": "NK"} for s in paired(1)]
    study = anndata.concat([quiet, make_study(samples, cells=20, genes=150)], index_unique="-")
    analysis = scverdict.analyze(study, **PAIRED, cell_type="type", workflow="Mixed")
    page = analysis_page(analysis, analysis.record["versions"])
    return analysis, page.split("<section")


def test_the_report_opens_where_the_genes_are_and_names_the_sides(one_type_responds):
    _, sections = one_type_responds
    assert "<option selected>T: stim vs ctrl</option>" in sections[2]
    assert re.findall('<div class="panel"( hidden)?>', sections[2]) == [" hidden", ""]
    assert re.findall(r"Detected in (\w+)", sections[2])[:2] == ["ctrl", "stim"]
    assert "higher in stim" in sections[2]


def test_the_verdict_has_the_strongest_genes_and_what_was_skipped(one_type_responds):
    analysis, sections = one_type_responds
    strongest = analysis.genes.query("cell_type == 'T'").nsmallest(3, "log10_pvalue")["symbol"]
    assert ", ".join(strongest) in sections[1]
    assert "Skipped (NK" in sections[1]
