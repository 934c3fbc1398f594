"""Reading a study in each layout, at two sizes."""

import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import write_elem
from clock import command, rounded, scverdict_command
from scipy import sparse
from scipy.io import mmwrite
from sizes import study

#: One sample's cells, genes and share of nonzeros.
_SAMPLE = (5_000, 10_000, 0.1)
_SAMPLES = (8, 32)
_LAYOUTS = {
    "`.h5ad`, CSR": "csr.h5ad",
    "`.h5ad`, CSC": "csc.h5ad",
    "`.h5ad`, dense": "dense.h5ad",
    "Zarr": "csr.zarr",
    "Cell Ranger `.h5`": "all.h5",
    "Matrix Market": "matrix.mtx",
    "sample sheet of `.h5`": "sheet.csv",
}
_OPTIONS = {"condition": "group", "reference": "control", "donor": "donor", "threads": 1}


def _write_10x(path: Path, data: AnnData) -> None:
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(data.X, name)
        file["matrix/shape"] = data.shape[::-1]
        file["matrix/barcodes"] = np.array(data.obs_names, "S")
        file["matrix/features/name"] = np.array(data.var_names, "S")


def write_layouts(folder: Path, samples: int, seed: int) -> None:
    """Every sample is the same draw of cells, with the genes moved on by one."""
    first = study(*_SAMPLE, 1, seed)
    blocks = [
        first.X[:, np.roll(np.arange(first.n_vars), shift)].sorted_indices() for shift in range(samples)
    ]
    donors = pd.DataFrame(
        {"donor": [f"d{n}" for n in range(samples)], "group": ["control", "case"] * (samples // 2)}
    )
    cells = donors.loc[donors.index.repeat(first.n_obs)].reset_index(drop=True).rename(index="cell{}".format)
    data = AnnData(sparse.vstack(blocks, dtype=np.int32), cells, first.var)
    data.write_h5ad(folder / "csr.h5ad")
    data.write_zarr(folder / "csr.zarr")
    AnnData(data.X.tocsc(), cells, first.var).write_h5ad(folder / "csc.h5ad")
    with h5py.File(folder / "dense.h5ad", "w") as file:
        write_elem(file, "obs", data.obs)
        write_elem(file, "var", data.var)
        dense = file.create_dataset("X", data.shape, np.uint16)
        for donor, rows in data.obs.groupby("donor", observed=True).indices.items():
            dense[rows[0] : rows[-1] + 1] = data.X[rows].astype(np.uint16).toarray()
            _write_10x(folder / f"{donor}.h5", data[rows].copy())
    donors.assign(path=donors["donor"] + ".h5").to_csv(folder / "sheet.csv", index=False)
    _write_10x(folder / "all.h5", data)
    mmwrite(folder / "matrix.mtx", data.X.T)
    (folder / "genes.tsv").write_text("\n".join(data.var_names))
    cells.to_csv(folder / "cells.tsv", sep="\t", index_label="cell")


def measure(seed: int) -> list[pd.DataFrame]:
    table = pd.DataFrame({"Layout": list(_LAYOUTS)})
    for samples in _SAMPLES:
        with tempfile.TemporaryDirectory() as name:
            # In a process of its own, whose memory the commands would otherwise count.
            command(sys.executable, __file__, folder := Path(name), samples, seed)
            scverdict_command("test", folder / "csc.h5ad", _OPTIONS)
            labels = {"all.h5": {"metadata": folder / "cells.tsv"}}
            runs = [
                scverdict_command("test", folder / file, _OPTIONS | labels.get(file, {}))
                for file in _LAYOUTS.values()
            ]
        table[f"{samples * _SAMPLE[0]:,} cells"] = [
            f"{rounded(run.cpu_seconds)}, {rounded(run.gigabytes)}" for run in runs
        ]
        print(table, flush=True)
    return [table]


if __name__ == "__main__":
    write_layouts(Path(sys.argv[1]), *map(int, sys.argv[2:]))
