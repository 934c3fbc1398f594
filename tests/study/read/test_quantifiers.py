"""Matrix Market output under the names that quantifiers give it."""

import io

import pytest
import scipy.io

from scverdict.options import Options
from scverdict.study.read import input_files


@pytest.fixture
def folder(study, write, tmp_path):
    """Writes matrices, given as multiples of the study, and the two lists."""

    def files(matrices, genes, cells, by_cell=True):
        for name, factor in matrices.items():
            scipy.io.mmwrite(text := io.BytesIO(), factor * (study.X if by_cell else study.X.T))
            write(name, text.getvalue())
        write(genes, "\n".join(study.var_names))
        write(cells, "\n".join(study.obs_names))
        return tmp_path

    return files


KB, STAR = ("cells_x_genes.genes.txt", "cells_x_genes.barcodes.txt"), ("features.tsv", "barcodes.tsv", False)


@pytest.mark.parametrize(
    ("matrices", "lists", "factor"),
    [
        ({"quants_mat.mtx": 1}, ("quants_mat_cols.txt", "quants_mat_rows.txt"), 1),
        ({"cells_x_genes.mtx": 1}, KB, 1),
        (
            {"cells_x_genes.mature.mtx": 1, "cells_x_genes.nascent.mtx": 2, "cells_x_genes.total.mtx": 5},
            KB,
            5,
        ),
        ({f"cells_x_genes.{part}.mtx": 1 for part in ("mature", "nascent", "ambiguous", "cell")}, KB, 3),
        ({"matrix.mtx": 1, "UniqueAndMult-EM.mtx": 2}, STAR, 1),
        ({"spliced.mtx": 1, "unspliced.mtx": 2, "ambiguous.mtx": 4}, STAR, 7),
    ],
)
def test_a_folder_gives_the_whole_counts(matrices, lists, factor, folder, study, read):
    found = read(folder(matrices, *lists))
    assert (found.counts != factor * study.X).nnz == 0
    assert list(found.cells.index) == list(study.obs_names)


def test_a_further_matrix_can_be_given_itself(folder, study, read):
    path = folder({"matrix.mtx": 1, "UniqueAndMult-EM.mtx": 2}, *STAR) / "UniqueAndMult-EM.mtx"
    assert (read(path).counts != 2 * study.X).nnz == 0


def test_kb_has_its_symbols_in_a_file_of_their_own(folder, write, read):
    names = write("cells_x_genes.genes.names.txt", "A\n\nC\nD\nE\nF\nG\nH\n")
    path = folder({"cells_x_genes.mtx": 1}, *KB)
    assert read(path).genes[:2].to_numpy().tolist() == [["ISG15", "A"], ["ACTB", "ACTB"]]
    assert names in input_files(path, Options())


@pytest.mark.parametrize("matrix", ["count_matrix.mtx", "DGE.mtx"])
def test_parse(matrix, folder, study, write, read, assert_is_study):
    path = folder({matrix: 1}, "all_genes.csv", "cell_metadata.csv")
    write(
        "all_genes.csv", "gene_id,gene_name,genome\n" + "".join(f"E{g},{g},hg38\n" for g in study.var_names)
    )
    write("cell_metadata.csv", study.obs.to_csv(index_label="bc_wells"))
    assert_is_study(found := read(path))
    assert found.cells["donor"].tolist() == study.obs["donor"].tolist()


def test_one_samples_lists_never_serve_another(folder, refusal):
    assert "b_features.tsv" in refusal(folder({"b_matrix.mtx": 1}, *STAR))
