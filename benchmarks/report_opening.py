"""How long a report takes to open in Chromium: `python benchmarks/report_opening.py REPORT [PICTURE]`."""

import shutil
import time
from pathlib import Path

import click
from playwright.sync_api import sync_playwright


@click.command(help=__doc__)
@click.argument("report", type=click.Path(exists=True, path_type=Path))
@click.argument("picture", required=False)
def main(report: Path, picture: str | None) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1080}, offline=True)
        start = time.perf_counter()
        page.goto(report.resolve().as_uri() + ("" if picture else "#section-2"))
        opened = time.perf_counter() - start
        page.wait_for_selector(".js-plotly-plot .point")
        drawn = time.perf_counter() - start
        click.echo(
            f"{report.stat().st_size / 1e6:.1f} MB; open after {opened:.2f} s, first figure at {drawn:.2f} s"
        )
        if picture:
            page.locator(".js-plotly-plot").nth(1).wait_for()
            page.screenshot(path=picture)


if __name__ == "__main__":
    main()
