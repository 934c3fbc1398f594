"""A million cells, from an .h5ad file."""

import sys

import pandas as pd
from clock import command, rounded, scverdict_command
from sizes import ATLAS_OPTIONS, atlas_file


def measure(seed: int) -> list[pd.DataFrame]:
    path = atlas_file(seed=seed)
    reading = sys.executable, "-c", "import anndata, sys; anndata.read_h5ad(sys.argv[1])", path
    on_sums = ATLAS_OPTIONS | {"workflow": "Pseudobulk_edgeR_Cov"}
    pooled = {name: value for name, value in ATLAS_OPTIONS.items() if name != "cell_type"}
    # The first run compiles, and leaves the file in the system's cache for all the others alike.
    scverdict_command("test", path, ATLAS_OPTIONS)
    runs = {
        "`anndata.read_h5ad`, for comparison": command(*reading),
        "`scverdict test`": scverdict_command("test", path, ATLAS_OPTIONS),
        "`scverdict test --workflow Pseudobulk_edgeR_Cov`": scverdict_command("test", path, on_sums),
        "`scverdict test` without `--cell-type`": scverdict_command("test", path, pooled),
        "`scverdict analyze`": scverdict_command("analyze", path, ATLAS_OPTIONS),
    }
    print({job: (run.seconds, run.gigabytes) for job, run in runs.items()}, flush=True)
    rows = [(job, rounded(run.seconds), rounded(run.gigabytes)) for job, run in runs.items()]
    return [pd.DataFrame(rows, columns=["Job", "Seconds", "GB"])]
