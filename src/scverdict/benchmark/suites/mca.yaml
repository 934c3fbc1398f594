description: >
  Nguyen 2023's model-free simulation on Mouse Cell Atlas T cells from two protocols: a large batch effect.
  --data is a folder with data set 2 of Tran 2020 (Genome Biol 21:12):
  filtered_total_batch1_seqwell_batch2_10x.txt and filtered_total_sample_ext_organ_celltype_batch.txt.
recipe: paper
workflows: [all]
without: [scVI_Wilcox, scVI_limmatrend, scGen_Wilcox, scGen_limmatrend, DEsingle, Linnorm, monocle, Pseudobulk_edgeR4_Cov]

regimes:
  - name: mca_t_cells
    simulator: cell_split
    layout: Tran2020_dataset2
    study: {batch: batchlb, subset: ct=T-cell}
    grid: {control_tenths: [2, 3, 4, 6, 7, 8]}
    quick: {grid: {control_tenths: [3]}}
