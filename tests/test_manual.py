"""The manual's commands run, its links lead somewhere, and its generated parts are current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import read_output

from scverdict.catalog.table import markdown_table
from scverdict.study.cells import MOST_LEVELS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text(), re.M | re.S)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    verdicts = read_output(tmp_path / "out" / "verdict.tsv").groupby("workflow")["verdict"].agg(set)
    assert verdicts[["Mixed", "Raw_Wilcox", "MAST", "limmatrend"]].tolist() == [{"pass"}, *[{"fail"}] * 3]
    assert (tmp_path / "from_python" / "genes.tsv").read_bytes() == (
        tmp_path / "out" / "genes.tsv"
    ).read_bytes()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_workflow_table_is_the_catalogs():
    assert markdown_table() in (ROOT / "docs" / "workflows.md").read_text()


def test_the_stated_limits_are_the_real_ones():
    roles = ("condition", "interaction", "donor", "batch", "sample", "cell_type", "covariate")
    row = " | ".join(f"{MOST_LEVELS[role]:,}" for role in roles)
    assert row in (ROOT / "docs" / "designs.md").read_text()
