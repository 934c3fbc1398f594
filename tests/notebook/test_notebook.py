"""An analysis's figures, and its results inside an AnnData."""

import anndata
import numpy as np
import pypdfium2
import pytest
import scanpy
from support.studies import PAIRED, make_study, paired

import scverdict


@pytest.fixture(scope="module")
def study():
    return make_study([s | {"type": kind} for kind in ("B", "NK/$T$") for s in paired()], cells=15)


@pytest.fixture(scope="module")
def analysis(study):
    return scverdict.analyze(study, **PAIRED, cell_type="type", workflow="Mixed")


def pdf_text(plot, folder):
    plot.save(folder / "plot.pdf")
    return pypdfium2.PdfDocument((folder / "plot.pdf").read_bytes())[0].get_textpage().get_text_bounded()


def test_every_figure_saves_as_pdf_and_has_no_button_for_the_cloud(analysis, tmp_path):
    plots = analysis.plots("NK/$T$")
    assert plots.keys() >= {"volcano", "top_genes", "leaderboard", "agreement", "sample_pca", "proportions"}
    for name, plot in plots.items():
        text = pdf_text(plot, tmp_path)
        assert "stim vs ctrl" in text
        assert ("NK/$T$: stim vs ctrl" in text) == (name not in ("proportions", "response_sizes"))
        assert "sendChartToCloud" in plot.layout.modebar.remove


def test_any_gene_can_be_plotted(analysis, tmp_path):
    own = analysis.genes.query("gene == 'g042' and cell_type == 'B'").iloc[0]
    assert f"{own['log2fc_low']:.2f} to {own['log2fc_high']:.2f}" in pdf_text(
        analysis.plot_gene("G042"), tmp_path
    )
    sums = analysis.samples[analysis.samples.obs["cell_type"] == "B"].to_df()
    dots = analysis.plot_gene("g042", "B").data[1]
    np.testing.assert_allclose(dots.y, np.log2(1 + 1e6 * sums["g042"] / sums.sum(axis=1)), rtol=1e-4)
    with pytest.raises(scverdict.InputError, match="g042"):
        analysis.plot_gene("g042x")


def test_scanpy_finds_the_results_after_a_round_trip(analysis, study, tmp_path):
    adata = study[:, ::-1].copy()
    analysis.annotate(adata)
    adata.write_h5ad(tmp_path / "annotated.h5ad")
    adata = anndata.read_h5ad(tmp_path / "annotated.h5ad")
    found = scanpy.get.rank_genes_groups_df(adata, "B").set_index("names")
    own = analysis.genes.query("cell_type == 'B'").set_index("gene").loc[found.index]
    np.testing.assert_allclose(found[["logfoldchanges", "pvals_adj"]], own[["log2fc", "qvalue"]])
    assert set(found.index[:3]) == {"g000", "g002", "g004"}
    np.testing.assert_allclose(adata.varm["scverdict_stat"]["B"][found.index], found["scores"])
    assert scanpy.pl.rank_genes_groups_dotplot(adata, n_genes=2, dendrogram=False, show=False)
