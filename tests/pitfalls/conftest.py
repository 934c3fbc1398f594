import json
from itertools import count

import pytest
from anndata import AnnData
from support.commands import read_output, run_command

import scverdict
from scverdict.run.progress import summary_lines
from scverdict.study.study import Note


@pytest.fixture(params=["python", "cli"])
def run(request, tmp_path):
    """`scverdict.test`, through each interface; the notes' messages are in the table's `attrs["said"]`."""
    runs = count()

    def through_cli(data, **options):
        folder = tmp_path / f"run{next(runs)}"
        if isinstance(data, AnnData):
            data.copy().write_h5ad(folder.with_suffix(".h5ad"))
            data = folder.with_suffix(".h5ad")
        result = run_command("test", data, "-o", folder, **options)
        if result.exit_code == 2:
            assert not folder.exists()
            raise scverdict.InputError(result.stderr)
        assert result.exit_code == 0, result.output
        table = read_output(folder / "results.tsv.gz")
        table.attrs["notes"] = json.loads((folder / "run.json").read_text())["notes"]
        assert all(
            line in result.stderr for line in summary_lines(Note(**one) for one in table.attrs["notes"])
        )
        return table

    def test(data, **options):
        table = (through_cli if request.param == "cli" else scverdict.test)(data, **options)
        assert not table["status"].str.startswith("failed").any()
        table.attrs["said"] = "\n".join(note["message"] for note in table.attrs["notes"])
        return table

    return test
