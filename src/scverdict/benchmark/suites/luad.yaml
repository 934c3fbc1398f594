description: >
  Tumour against normal lung in seven stage I adenocarcinoma patients (Kim 2020), as in Nguyen 2023. --data is
  a folder with two files of GEO's GSE131907: GSE131907_Lung_Cancer_raw_UMI_matrix.txt.gz and
  GSE131907_Lung_Cancer_cell_annotation.txt.gz.
recipe: paper
workflows: [all]
without: [scVI_Wilcox, scVI_limmatrend, scGen_Wilcox, scGen_limmatrend, DEsingle, Linnorm, monocle, Pseudobulk_edgeR4_Cov]

defaults:
  simulator: none
  layout: GSE131907
  study: {condition: Sample_Origin, reference: nLung, batch: patient, max_mito: 20, min_cells: 1}

regimes:
  - {name: luad_epithelial, study: {subset: Cell_type.refined=Epithelial cells}}
  - {name: luad_myeloid, study: {subset: Cell_type.refined=Myeloid cells}, quick: false}
  - {name: luad_t_nk, study: {subset: Cell_type.refined=T/NK cells}, quick: false}
  - name: luad_null
    simulator: cell_split
    study: {subset: Cell_type.refined=Epithelial cells}
    settings: {de_share: 0}
    grid: {control_tenths: [2, 3, 4, 5]}
    replicates: 4
    quick: {grid: {control_tenths: [3]}, replicates: 1}
