description: >
  Severe against mild COVID-19 in the monocytes of 48 blood samples (Ren 2021), with sex as the batch, as in
  Nguyen 2023. --data is a folder with five files of GEO's GSE158055: GSE158055_covid19_counts.mtx.gz,
  GSE158055_covid19_features.tsv.gz, GSE158055_covid19_barcodes.tsv.gz, GSE158055_cell_annotation.csv.gz and
  GSE158055_sample_metadata.xlsx.
recipe: paper
workflows: [all]
without: [scVI_Wilcox, scVI_limmatrend, scGen_Wilcox, scGen_limmatrend, DEsingle, Linnorm, monocle, Pseudobulk_edgeR4_Cov]

regimes:
  - name: covid19_monocytes
    simulator: none
    layout: GSE158055
    study:
      condition: CoVID-19 severity
      reference: mild/moderate
      donor: sampleID
      batch: Sex
      max_mito: 10
      min_cells: 1
