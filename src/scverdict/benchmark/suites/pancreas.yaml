description: >
  Nguyen 2023's model-free simulation on the alpha cells of two donors (Baron 2016): a small batch effect.
  --data is a folder with two files of GEO's GSE84133: GSM2230757_human1_umifm_counts.csv.gz and
  GSM2230758_human2_umifm_counts.csv.gz.
recipe: paper
workflows: [all]
without: [scVI_Wilcox, scVI_limmatrend, scGen_Wilcox, scGen_limmatrend, DEsingle, Linnorm, monocle, Pseudobulk_edgeR4_Cov]

regimes:
  - name: pancreas_alpha
    simulator: cell_split
    layout: GSE84133
    study: {batch: donor, subset: assigned_cluster=alpha}
    grid: {control_tenths: [2, 3, 4, 6, 7, 8]}
    quick: {grid: {control_tenths: [3]}}
