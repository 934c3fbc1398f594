"""How large a report is, and how soon it shows a figure and a gene in Chromium.

If FOLDER has no report, a simulated study of 20 cell types, 40 donors in two conditions and 15,000 genes is
analysed into it first. PICTURE gets the top of the page.
"""

import shutil
import time
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from anndata import AnnData
from playwright.sync_api import CDPSession, sync_playwright
from scipy.sparse import csr_array

import scverdict
from scverdict.options import Options
from scverdict.study.prepare import prepare
from scverdict.study.saved import samples_anndata

DESIGN = {"condition": "group", "reference": "ctrl", "donor": "donor", "cell_type": "cell_type"}
TYPES, DONORS, GENES, CELLS = 20, 40, 15_000, 200
#: Milliseconds from entering a gene's name until its figure has been painted.
SHOW_GENE = """async (gene) => {
    const start = performance.now();
    await view.set({ find: study.symbols[gene] });
    await painted();
    if (!figureNamed("gene").plot.textContent.includes(study.symbols[gene])) throw new Error("not drawn");
    return performance.now() - start;
}"""


def large_study() -> AnnData:
    """As samples.h5ad. Nearly every gene is seen in every sample, which is the worst case for the file."""
    rng = np.random.default_rng(0)
    rows = product(
        (f"type {k}" for k in range(TYPES)), (f"donor {k}" for k in range(DONORS)), ("ctrl", "stim")
    )
    obs = pd.DataFrame(rows, columns=["cell_type", "donor", "group"]).assign(n_cells=CELLS).rename(index=str)
    level = rng.normal(-2, 1.3, GENES) + rng.normal(0, 0.5, (TYPES, 1, 1, GENES))
    change = rng.normal(0, 0.6, (TYPES, 1, 1, GENES)) * (rng.random(GENES) < 0.1) * np.array([[0], [1]])
    noise = rng.normal(0, 0.2, (DONORS, 1, GENES)) + rng.normal(0, 0.15, (TYPES, DONORS, 2, GENES))
    sums = rng.poisson(CELLS * np.exp(level + change + noise)).reshape(-1, GENES)
    var = pd.DataFrame(index=[f"GENE{k}" for k in range(GENES)])
    options = Options.parse(DESIGN | {"cell_counts": "n_cells"})
    samples = samples_anndata(prepare(AnnData(csr_array(sums), obs, var), options)[0])
    samples.layers["detected"] = csr_array(np.ceil(-CELLS * np.expm1(-samples.X.toarray() / CELLS)))
    return samples


def cpu_seconds(session: CDPSession) -> float:
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(one["value"] for one in metrics if one["name"] == "ThreadTime")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("picture", required=False)
def main(folder: Path, picture: str | None) -> None:
    if not (report := folder / "report.html").exists():
        scverdict.analyze(large_study(), **DESIGN, workflow="Mixed").save(folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        openings = []
        for _ in range(3):
            for context in browser.contexts:
                context.close()
            page = browser.new_page(viewport={"width": 1200, "height": 1250}, offline=True)
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            start = time.perf_counter()
            page.goto(report.resolve().as_uri() + ("" if picture else "#at=genes"), wait_until="commit")
            page.wait_for_selector(".js-plotly-plot .point", state="attached")
            openings.append((time.perf_counter() - start, cpu_seconds(session)))
        page.wait_for_load_state()
        page.evaluate("painted().then(drawNear)")
        if picture:
            page.screenshot(path=picture)
        genes = np.random.default_rng(0).integers(page.evaluate("study.ids.length"), size=20).tolist()
        waits = []
        for gene in genes:
            page.evaluate("painted().then(drawNear)")
            before = cpu_seconds(session)
            waits.append((page.evaluate(SHOW_GENE, gene) / 1000, cpu_seconds(session) - before))
    click.echo(f"{report.stat().st_size / 1e6:.1f} MB. Seconds by the clock, and of the page's own thread:")
    figures = {
        "first figure": np.median(openings, axis=0),
        "a gene, median": np.median(waits, axis=0),
        "a gene, slowest": np.max(waits, axis=0),
    }
    for name, (wall, cpu) in figures.items():
        click.echo(f"{name}: {wall:.2f}, {cpu:.2f}")


if __name__ == "__main__":
    main()
