"""Skips, by name, the tests whose needs this machine does not meet."""

import os
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec

import pytest
from support.reference import SHARED

#: R packages that Debian ships. With SCVERDICT_REQUIRE_ALL set, only tests of other packages may skip.
DEBIAN_R = {"DESeq2", "edgeR", "limma", "sva", "monocle"}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


@cache
def r_packages():
    listing = ["Rscript", "-e", "cat(.packages(all.available = TRUE))"]
    return set(subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split())


def unmet_needs(item):
    """Each unmet need, and whether a fully equipped machine would meet it."""
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        yield "needs --slow", False
    if item.get_closest_marker("shared") and SHARED is None:
        yield "needs the reference data: set SCVERDICT_SHARED", "SCVERDICT_SHARED" in os.environ
    if item.get_closest_marker("nextflow") and not (shutil.which("nextflow") or shutil.which("mvn")):
        yield "needs Nextflow, or Java and Maven", True
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        yield "needs Chromium", True
    if item.get_closest_marker("firefox") and not (shutil.which("firefox-esr") or shutil.which("firefox")):
        yield "needs Firefox", True
    for marker in item.iter_markers("infra"):
        if os.geteuid() != 0 or not all(map(shutil.which, marker.args)):
            yield f"needs root and {', '.join(marker.args)}", False
    for marker in item.iter_markers("r"):
        if not (shutil.which("Rscript") and find_spec("rpy2")):
            yield "needs R and rpy2", True
        elif missing := set(marker.args) - r_packages():
            yield f"needs the R package {', '.join(sorted(missing))}", missing <= DEBIAN_R


def pytest_runtest_setup(item):
    for reason, expected in unmet_needs(item):
        if expected and os.environ.get("SCVERDICT_REQUIRE_ALL"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
