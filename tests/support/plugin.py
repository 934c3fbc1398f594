"""The example plug-in of the manual, built from the page's own text."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-method.md"
WORKFLOW = "Pseudobulk_Welch"


def install_plugin(folder):
    """Installs it under `folder`, and returns the environment in which Python finds it."""
    source, site = folder / "source", folder / "site"
    for name, text in re.findall(r"^`([\w/.]+)`:\n\n```\w+\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    return os.environ | {"PYTHONPATH": str(site)}
