"""The real studies of Nguyen 2023, read from a folder of the files as their archives serve them.

Each reader keeps only the cells that the paper could use, since the whole matrices are large.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData, concat
from scipy.sparse import coo_array, csr_array, vstack

from scverdict.errors import InputError, listing
from scverdict.study.read.files import reading

#: The stage I patients with both a tumour and a normal sample.
_LUAD_PATIENTS = ("06", "08", "18", "19", "20", "30", "34")
_COVID_SAMPLES = {
    "Sample time": ["progression", "control"],
    "CoVID-19 severity": ["mild/moderate", "severe/critical"],
    "Sample type": ["fresh PBMC", "frozen PBMC"],
    "Single cell sequencing platform": ["10X 5'"],
}


def _annotation(path: Path, separator: str = "\t") -> pd.DataFrame:
    return pd.read_csv(path, sep=separator, index_col=0, dtype=str).rename_axis(None)


def _genes_by_cells(path: Path, cells: pd.DataFrame) -> AnnData:
    blocks, genes = [], []
    for chunk in pd.read_csv(path, sep="\t", index_col=0, chunksize=200, keep_default_na=False):
        blocks.append(csr_array(chunk[cells.index].to_numpy()))
        genes += list(map(str, chunk.index))
    return AnnData(vstack(blocks).T.tocsr(), cells, pd.DataFrame(index=genes))


def _lung(matrix: Path, annotation: Path) -> AnnData:
    cells = _annotation(annotation)
    cells["patient"] = cells["Sample"].str.extract(r"^LUNG_[NT](\d+)$")[0]
    return _genes_by_cells(matrix, cells[cells["patient"].isin(_LUAD_PATIENTS)])


def _covid(matrix: Path, features: Path, barcodes: Path, annotation: Path, workbook: Path) -> AnnData:
    sheet = pd.read_excel(workbook, header=None, dtype=str)
    headers = sheet[sheet[0] == "Sample name"].iloc[0]
    samples = sheet.set_axis(headers.str.replace(r"^characteristics:\s*", "", regex=True), axis=1)
    for column, values in _COVID_SAMPLES.items():
        samples = samples[samples[column].isin(values)]
    samples = samples.set_index("title")[["CoVID-19 severity", "Sex"]]
    cells = (
        _annotation(annotation, ",").query("majorType == 'Mono'").join(samples, on="sampleID", how="inner")
    )
    genes, names = (
        pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)[0]
        for path in (features, barcodes)
    )
    cells = cells[cells.index.isin(names)]
    row_of = np.append(-1, cells.index.get_indexer(names))
    kept = []
    # The whole matrix has over two billion entries. The first line after the comments gives its size.
    for chunk in pd.read_csv(
        matrix, sep=r"\s+", comment="%", header=0, names=[0, 1, 2], chunksize=10_000_000
    ):
        entries = chunk.to_numpy(np.int32)
        kept.append(entries[row_of[entries[:, 1]] >= 0])
    gene, cell, count = np.concatenate(kept).T
    counts = coo_array((count, (row_of[cell], gene - 1)), shape=(len(cells), len(genes)))
    return AnnData(counts.tocsr(), cells, pd.DataFrame(index=genes.to_numpy()))


def _pancreas(*donors: Path) -> AnnData:
    studies = []
    for path in donors:
        table = pd.read_csv(path, index_col=0).rename_axis(None)
        cells = table[["assigned_cluster"]].assign(donor=path.name.split("_")[1])
        counts = table.drop(columns=["barcode", "assigned_cluster"])
        studies.append(AnnData(csr_array(counts.to_numpy()), cells, pd.DataFrame(index=counts.columns)))
    return concat(studies)


def _mouse_atlas(matrix: Path, annotation: Path) -> AnnData:
    return _genes_by_cells(matrix, _annotation(annotation))


@dataclass(frozen=True)
class Layout:
    reader: Callable[..., AnnData]
    #: Each may also be gzipped.
    names: Collection[str]

    def files(self, folder: Path) -> list[Path]:
        found = [
            folder / f"{name}.gz" if (folder / f"{name}.gz").exists() else folder / name
            for name in self.names
        ]
        if missing := [path.name for path in found if not path.is_file()]:
            raise InputError(
                f"--data must be a folder of the downloaded files, and {folder} lacks {listing(missing)}."
            )
        return found

    def read(self, folder: Path) -> AnnData:
        files = self.files(folder)
        with reading(folder):
            return self.reader(*files)


LAYOUTS = {
    "GSE131907": Layout(
        _lung, ["GSE131907_Lung_Cancer_raw_UMI_matrix.txt", "GSE131907_Lung_Cancer_cell_annotation.txt"]
    ),
    "GSE158055": Layout(
        _covid,
        [
            "GSE158055_covid19_counts.mtx",
            "GSE158055_covid19_features.tsv",
            "GSE158055_covid19_barcodes.tsv",
            "GSE158055_cell_annotation.csv",
            "GSE158055_sample_metadata.xlsx",
        ],
    ),
    "GSE84133": Layout(
        _pancreas, ["GSM2230757_human1_umifm_counts.csv", "GSM2230758_human2_umifm_counts.csv"]
    ),
    "Tran2020_dataset2": Layout(
        _mouse_atlas,
        [
            "filtered_total_batch1_seqwell_batch2_10x.txt",
            "filtered_total_sample_ext_organ_celltype_batch.txt",
        ],
    ),
}
