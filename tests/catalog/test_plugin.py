import subprocess
import sys

from support.commands import arguments, read_output
from support.plugin import WORKFLOW, install_plugin
from support.studies import PAIRED, make_study, nested


def test_the_manuals_plugin_installs_and_runs(tmp_path):
    environment = install_plugin(tmp_path)
    make_study(nested()).write_h5ad(tmp_path / "study.h5ad")

    def command(*words):
        call = [sys.executable, "-m", "scverdict", *words]
        return subprocess.run(
            call, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert WORKFLOW in command("workflows")
    command("analyze", "study.h5ad", *arguments(PAIRED), "--use", WORKFLOW.lower())
    genes = read_output(tmp_path / "results" / "genes.tsv")
    assert set(genes["workflow"]) == {WORKFLOW}
    assert set(genes["gene"][:6]) == {f"g00{index}" for index in range(6)}
