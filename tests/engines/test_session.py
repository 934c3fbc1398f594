"""What passes between Python and R, and what happens when either is missing."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csc_array

from scverdict.engines.session import call, missing_packages, package_versions, require_packages
from scverdict.errors import Skip

ASK = """
from scverdict.engines.session import missing_packages
from scverdict.errors import Skip
try:
    print(missing_packages(["stats"]))
except Skip as reason:
    print(reason)
"""


def ask(before="", folder=None, **environment):
    command = [sys.executable, "-c", before + ASK]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_without_rpy2_it_names_the_extra():
    assert "scverdict's extra 'r'" in ask("import sys; sys.modules['rpy2'] = None")


@pytest.mark.r
def test_without_r_it_says_so(tmp_path):
    assert "install R" in ask(PATH=str(tmp_path), R_HOME="")


@pytest.mark.r
def test_a_workspace_in_the_folder_is_not_loaded(tmp_path):
    (tmp_path / ".RData").write_text("R would die of this")
    assert ask(folder=tmp_path) == "[]\n"


@pytest.mark.r
def test_packages_and_versions():
    odd = 'no"); stop("such'
    assert missing_packages(["stats", odd, "NA"]) == [odd, "NA"]
    versions = package_versions(["R", "stats", odd])
    assert list(versions) == ["R", "stats"] and versions["R"] == versions["stats"]
    with pytest.raises(Skip, match=r'BiocManager::install\(c\("absent"\)\)'):
        require_packages("stats", "absent")


@pytest.mark.r("limma")
def test_a_matrix_comes_back_the_way_it_went():
    values, batch = np.arange(12.0).reshape(4, 3) ** 2, np.array([0, 1, 0, 1])
    offset = (values[batch == 1].mean(axis=0) - values[batch == 0].mean(axis=0)) / 2
    for given in (values, np.asfortranarray(values, np.float32), csc_array(values)):
        corrected = call("limma_bec", 0, values=given, batch=batch)["values"]
        np.testing.assert_allclose(corrected, values - np.outer(2 * batch - 1, offset))


@pytest.mark.r("limma")
def test_an_error_in_r_is_raised_and_not_printed(capfd):
    with pytest.raises(RuntimeError, match="R stopped"):
        call("limma_bec", 0, values=np.ones((4, 3)), batch=[0, 1])
    assert capfd.readouterr() == ("", "")
