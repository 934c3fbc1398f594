"""Running a few lines of R on arrays."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def run_r(code, **arrays):
    """The data frame that `code` ends with. Each array is a variable there: a vector, or a matrix."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, array in arrays.items():
            np.asarray(array, float).T.tofile(Path(folder) / name)
            lines.append(f"{name} <- readBin('{name}', 'double', {np.size(array)})")
            if np.ndim(array) == 2:
                lines.append(f"dim({name}) <- c{np.shape(array)}")
        lines.append(f"write.csv({{{code}}}, 'result.csv', row.names = FALSE)")
        (Path(folder) / "script.R").write_text("\n".join(lines))
        done = subprocess.run(
            ["Rscript", "script.R"], cwd=folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return pd.read_csv(Path(folder) / "result.csv")
