description: >
  The simulations of Nguyen et al. 2023 (Nat Commun 14:1570), with the authors' recipe. With --data and
  --batch, the paper's model-free simulation and null splits also run on that study.
recipe: paper
workflows: [all]
# The networks train for minutes on each data set: add them to a finished run with --workflow all.
without: [scVI_Wilcox, scVI_limmatrend, scGen_Wilcox, scGen_limmatrend, DEsingle, Linnorm, monocle, Pseudobulk_edgeR4_Cov]

# Settings that are not named are those of two batches at depth 77 with a large batch effect. The paper
# leaves some open: the size of a small batch effect, and all of depth 10. Those are inferred.
defaults:
  simulator: splatter
  vary:
    - {control_share: 0.8, dropout_midpoint: 3.7}
    - {control_share: 0.7, dropout_midpoint: 3.9}
    - {control_share: 0.6, dropout_midpoint: 3.7}
    - {control_share: 0.4, dropout_midpoint: 3.9}
    - {control_share: 0.3, dropout_midpoint: 3.7}
    - {control_share: 0.2, dropout_midpoint: 3.9}
  quick: false

regimes:
  - name: depth77_zero80_large_2b
    quick:
      settings: &fewer_genes {genes: 1500, library_location: 9.8}
      vary: [{control_share: 0.8}, {control_share: 0.6}, {control_share: 0.3}]
  - name: depth77_zero80_small_2b
    settings: {batch_effect: 0.04}
    quick: {settings: *fewer_genes, vary: [{control_share: 0.3}]}
  - name: depth77_zero80_large_7b
    settings: {batch_cells: &seven [100, 150, 200, 300, 400, 500, 750], batch_effect: 0.2, de_effect: 0.15}
    quick: &quick_seven
      settings: {genes: 1500, library_location: 9.8, batch_cells: [60, 80, 100, 140, 180, 240, 300]}
      vary: [{control_share: 0.3}]
  - name: depth77_zero80_small_7b
    settings: {batch_cells: *seven, batch_effect: 0.04, de_effect: 0.15}

  - name: depth10_zero80_large_2b
    settings: &depth10 {batch_cells: [500, 500], library_location: 9.1, library_scale: 0.5, dropout_midpoint: 0.001}
    vary: &ratios
      - {control_share: 0.8}
      - {control_share: 0.7}
      - {control_share: 0.6}
      - {control_share: 0.4}
      - {control_share: 0.3}
      - {control_share: 0.2}
  - name: depth10_zero80_small_2b
    settings: {<<: *depth10, batch_effect: 0.04}
    vary: *ratios
  - name: depth4_zero80_large_2b
    settings: &depth4 {batch_cells: [500, 500], library_location: 8.2, library_scale: 0.5, dropout_midpoint: null}
    vary: *ratios
    quick:
      settings: {genes: 1500, library_location: 7.0}
      vary: [{control_share: 0.3}]
  - name: depth4_zero80_small_2b
    settings: {<<: *depth4, batch_effect: 0.04, de_effect: 0.15}
    vary: *ratios

  - name: depth77_zero40_large_2b
    vary: &little_dropout
      - {control_share: 0.8, dropout_midpoint: 0.01}
      - {control_share: 0.7, dropout_midpoint: 0.05}
      - {control_share: 0.6, dropout_midpoint: 0.01}
      - {control_share: 0.4, dropout_midpoint: 0.05}
      - {control_share: 0.3, dropout_midpoint: 0.01}
      - {control_share: 0.2, dropout_midpoint: 0.05}
    quick:
      settings: {genes: 2000, library_location: 10.1}
      vary: [{control_share: 0.3, dropout_midpoint: 0.01}]
  - name: depth77_zero40_small_2b
    settings: {batch_effect: 0.04}
    vary: *little_dropout
  - name: depth4_zero40_large_2b
    settings: &divided
      {de_effect: 0.1, library_location: 10.5, library_scale: 0.5, dropout_midpoint: null, count_divisor: 3.83}
    vary: *ratios
  - name: depth4_zero40_small_2b
    settings: {<<: *divided, batch_effect: 0.04}
    vary: *ratios

  - name: null_7b
    settings: {batch_cells: *seven, batch_effect: 0.2, de_share: 0}
    vary: [{control_share: 0.2}, {control_share: 0.3}, {control_share: 0.4}, {control_share: 0.5}]
    replicates: 4
    quick: {<<: *quick_seven, replicates: 1}

  - name: model_free
    simulator: cell_split
    vary: []
    grid: {control_tenths: [2, 3, 4, 6, 7, 8]}
    quick: {grid: {control_tenths: [3]}}
  - name: null_split
    simulator: cell_split
    settings: {de_share: 0}
    vary: []
    grid: {control_tenths: [2, 3, 4, 5]}
    replicates: 4
    quick: {grid: {control_tenths: [3]}, replicates: 1}
