"""`scverdict.load`: an output folder, of this release or any earlier one."""

import shutil
from functools import cached_property
from pathlib import Path

import pandas as pd

from scverdict.errors import InputError
from scverdict.infer import TABLES
from scverdict.notebook.analysis import Analysis
from scverdict.notebook.reading import read_record, read_table
from scverdict.report.analysis.outputs import Outputs, with_results

_REQUIRED = ("genes", "verdict", "status")
#: Release 0.2.0 kept the sums in the second.
_SUMS = ("samples.h5ad", "pseudobulk/pseudobulk.h5ad")


def load_folder(folder: Path) -> Analysis | pd.DataFrame | dict[str, pd.DataFrame]:
    record = read_record(folder)
    match record.get("command"):
        case "analyze":
            return SavedAnalysis(folder)
        case "test" | "power" as command:
            table = read_table(folder / ("results.tsv.gz" if command == "test" else "power.tsv"))
            table.attrs["notes"] = record["notes"]
            return table
        case "meta":
            return read_table(folder / "meta.tsv")
    return {path.stem: read_table(path) for path in sorted(folder.glob("*.tsv"))}


class SavedAnalysis(Analysis):
    def __init__(self, folder: Path) -> None:
        from anndata import read_h5ad

        self.folder = folder.absolute()
        sums = next((path for name in _SUMS if (path := folder / name).is_file()), None)
        if sums is None:
            raise InputError(f"{folder} lacks {_SUMS[0]}, the sums of its samples.")
        self.evaluation = {path.stem: read_table(path) for path in sorted(folder.glob("evaluation/*.tsv"))}
        names = [*_REQUIRED, *(name for name in TABLES if (folder / f"{name}.tsv").is_file())]
        tables = {name: read_table(folder / f"{name}.tsv") for name in names}
        by_comparison = tables["genes"].groupby(["cell_type", "contrast"])
        self._outputs = Outputs(
            read_record(folder),
            tables | self.evaluation | {"genes": with_results(tables["genes"])},
            read_h5ad(sums),
            lambda one: by_comparison.get_group((one.cell_type, one.contrast)),
        )
        self.record, self.chosen = self.outputs.record, self.outputs.chosen
        self.genes, self.verdict = tables["genes"], tables["verdict"]

    @property
    def outputs(self) -> Outputs:
        return self._outputs

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.tsv.gz."""
        return read_table(self.folder / "results.tsv.gz")

    def write_tables(self, folder: Path) -> None:
        """The same files, to which `write` adds this release's report and workbook."""
        names = [
            "run.json",
            "results.tsv.gz",
            _SUMS[0],
            *(f"{name}.tsv" for name in (*_REQUIRED, *TABLES)),
        ]
        for name in [*names, "evaluation", "pseudobulk"]:
            if (path := self.folder / name).exists():
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, folder / name)
