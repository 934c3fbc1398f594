"""Counts against two genomes at once."""

import anndata
import numpy as np
import pandas as pd
import pytest

SYMBOLS = ["MT-CO1", "ACTB", "LYZ", "CD3D", "mt-Co1", "Actb", "Lyz2", "Cd3d"]
MARKS = {
    "Cell Ranger": pd.DataFrame(
        index=[a + b for a, b in zip(["GRCh38_"] * 4 + ["mm10___"] * 4, SYMBOLS, strict=True)]
    ),
    "Seurat": pd.DataFrame(
        index=[a + b for a, b in zip(["GRCh38-"] * 4 + ["mm10---"] * 4, SYMBOLS, strict=True)]
    ),
    "a column": pd.DataFrame({"genome": ["GRCh38"] * 4 + ["mm10"] * 4}, SYMBOLS),
}


def xenograft(genes, human=6, mouse=4):
    return anndata.AnnData(np.array([[90.0] * 4 + [1] * 4] * human + [[1] * 4 + [90] * 4] * mouse), var=genes)


@pytest.mark.parametrize("marks", MARKS)
def test_one_genome_is_chosen_with_its_cells(marks, read, refusal):
    study = xenograft(MARKS[marks])
    assert "'GRCh38' (60% of the counts), 'mm10' (40% of the counts)" in refusal(study)
    found = read(study, genome="mm10")
    assert list(found.genes["symbol"]) == SYMBOLS[4:] and found.counts.toarray().tolist() == [[90] * 4] * 4
    assert "6 of 10 cells are of another species." in [note.message for note in found.notes]
    assert read(study, genome="all").counts.shape == (10, 8)
    assert "'mm10'" in refusal(study, genome="mouse")


def test_a_genome_with_stray_counts_only_is_left_out(read):
    found = read(xenograft(MARKS["Cell Ranger"], mouse=0))
    assert list(found.genes["symbol"]) == SYMBOLS[:4] and "4 of 8 features" in found.notes[0].message


def test_ensembl_ids_tell_the_species(refusal):
    ids = [f"{species}{number:011}" for species in ("ENSG", "ENSMUSG") for number in range(4)]
    assert "'ENSMUSG'" in refusal(xenograft(pd.DataFrame(index=ids)))


def test_other_prefixes_are_genomes_only_if_they_part_the_cells(read, refusal):
    genes = pd.DataFrame(index=[f"{kind}_{number}" for kind in ("up", "flat") for number in range(4)])
    assert read(anndata.AnnData(np.full((10, 8), 5.0), var=genes)).counts.shape == (10, 8)
    assert "--genome" in refusal(xenograft(genes))
