"""The suites for the paper's real studies, on small stand-ins laid out like the archives' files."""

import gzip

import numpy as np
import pandas as pd
from scipy.io import mmwrite
from support.commands import read_output, run_command
from support.studies import make_study, nested, paired, with_counts

from scverdict.benchmark.job import run_benchmark

WORKFLOWS = ["Raw_Wilcox", "Pseudobulk_limmatrend"]


def stand_in(samples, cells=20):
    """Its first six genes change, and its 21st cell is mostly mitochondrial."""

    def add_dying_cell(counts):
        counts[:, -1] = 1000 * (np.arange(len(counts)) == 20)

    study = with_counts(make_study(samples, cells=cells, genes=81), add_dying_cell)
    study.X = study.X.astype(int)
    study.var_names = [*study.var_names[:-1], "MT-CO1"]
    return study


def test_lung_adenocarcinoma(tmp_path):
    patients = ("06", "08", "18", "31")
    study = stand_in([sample | {"patient": patients[int(sample["donor"][1])]} for sample in paired(4)], 40)
    tumour = study.obs["group"] == "stim"
    annotation = {
        "Sample": "LUNG_" + tumour.map({True: "T", False: "N"}) + study.obs["patient"],
        "Sample_Origin": tumour.map({True: "tLung", False: "nLung"}),
        "Cell_type.refined": np.resize(["Epithelial cells", "Myeloid cells"], study.n_obs),
    }
    start = tmp_path / "GSE131907_Lung_Cancer"
    pd.DataFrame(annotation).to_csv(f"{start}_cell_annotation.txt.gz", sep="\t", index_label="Index")
    study.to_df().T.to_csv(f"{start}_raw_UMI_matrix.txt.gz", sep="\t", index_label="Index")
    (tmp_path / "known.txt").write_text("\n".join(study.var_names[:6]) + "\n")

    options = {"data": tmp_path, "known_genes": tmp_path / "known.txt", "workflow": WORKFLOWS}
    assert run_command("benchmark", "luad", "-o", tmp_path / "out", **options).exit_code == 0
    assert read_output(tmp_path / "out" / "data_sets.tsv")["cells"].tolist() == [119, 59]
    assert (read_output(tmp_path / "out" / "known_genes.tsv")["ks_pvalue"] < 0.01).all()
    assert read_output(tmp_path / "out" / "grades.tsv")["known_genes"].tolist() == ["Good"] * 2
    assert "Cumulative score" in (tmp_path / "out" / "report.html").read_text()


def test_covid_19(tmp_path):
    study = stand_in(nested(5))
    start = tmp_path / "GSE158055"
    with gzip.open(f"{start}_covid19_counts.mtx.gz", "wb") as file:
        mmwrite(file, study.X.T)
    for name, names in (("features", study.var_names), ("barcodes", study.obs_names)):
        names.to_series().to_csv(f"{start}_covid19_{name}.tsv.gz", header=False, index=False)
    cells = pd.DataFrame({"sampleID": study.obs["donor"], "majorType": np.resize(["Mono", "B"], study.n_obs)})
    cells[::-1].to_csv(f"{start}_cell_annotation.csv.gz", index_label="cellName")
    traits = {
        "Sex": ["M", "F"] * 5,
        "Sample type": ["fresh BALF"] + ["frozen PBMC"] * 9,
        "CoVID-19 severity": ["mild/moderate"] * 5 + ["severe/critical"] * 5,
        "Sample time": ["progression"] * 9 + ["convalescence"],
        "Single cell sequencing platform": "10X 5'",
    }
    names = study.obs["donor"].unique()
    samples = pd.DataFrame(
        {"Sample name": names, "title": names} | {f"characteristics: {k}": v for k, v in traits.items()}
    )
    samples.to_excel(f"{start}_sample_metadata.xlsx", startrow=20, index=False)
    (tmp_path / "known.txt").write_text("\n".join(study.var_names[:6]) + "\n")

    benchmark = run_benchmark(
        "covid19", data=tmp_path, workflow=WORKFLOWS, known_genes=tmp_path / "known.txt"
    )
    assert benchmark.scores["cells"].tolist() == [79, 79]
    assert (benchmark.tables["known_genes"]["called"] == 6).all()


def test_pancreas(tmp_path):
    for accession, donor in (("GSM2230757", "human1"), ("GSM2230758", "human2")):
        table = (
            stand_in(paired(1, ["ctrl"]), 200)
            .to_df()
            .rename(index=lambda name, donor=donor: f"{donor}_{name}")
        )
        table.insert(0, "assigned_cluster", np.resize(["alpha", "alpha", "alpha", "beta"], len(table)))
        table.insert(0, "barcode", "ACGT")
        table.to_csv(tmp_path / f"{accession}_{donor}_umifm_counts.csv.gz")
    scores = run_benchmark("pancreas", data=tmp_path, workflow="Raw_Wilcox").scores.iloc[0]
    assert (scores["cells"], scores["changed_genes"]) == (300, 16)
    assert scores["paupr"] > 0.9


def test_mouse_cell_atlas(tmp_path):
    study = stand_in(paired(2, ["ctrl"]), 200)
    cells = pd.DataFrame(
        {"batchlb": study.obs["donor"], "ct": np.resize(["T-cell"] * 3 + ["NK"], study.n_obs)}
    )
    cells.to_csv(tmp_path / "filtered_total_sample_ext_organ_celltype_batch.txt", sep="\t", index_label=False)
    study.to_df().T.to_csv(
        tmp_path / "filtered_total_batch1_seqwell_batch2_10x.txt", sep="\t", index_label=False
    )
    scores = run_benchmark("mca", data=tmp_path, workflow="Raw_Wilcox").scores.iloc[0]
    assert (scores["cells"], scores["changed_genes"]) == (300, 16)
    assert scores["paupr"] > 0.9
