description: >
  The five tests of Li et al. 2023 (doi:10.21203/rs.3.rs-2670717/v1), with their recipe and without batches.
  With --data, the stem cells and fibroblasts of Islam 2011 (GSE29087; a column group with ESC and MEF) are
  tested too.
recipe: li2023
workflows: [DEsingle, Linnorm, monocle, MAST, DESeq2, Mixed]

defaults:
  simulator: li
  grid:
    cells_per_group: [5, 10, 15, 100]
    de_share: [0.05, 0.1, 0.2, 0.3, 0.4, 0.5]
  replicates: 20
  quick:
    grid: {cells_per_group: [5, 10, 15, 100], de_share: [0.05, 0.2, 0.5]}
    replicates: 1

regimes:
  - {name: one_negative_binomial, settings: {template: SEQC, distribution: negative_binomial}}
  - {name: one_poisson, settings: {template: SEQC, distribution: poisson}}
  - {name: one_lognormal, settings: {template: SEQC, distribution: lognormal}}
  - {name: two_negative_binomial, settings: {template: Islam, distribution: negative_binomial}}
  - {name: two_poisson, settings: {template: Islam, distribution: poisson}}
  - {name: two_lognormal, settings: {template: Islam, distribution: lognormal}}
  - name: islam
    simulator: none
    study: {condition: group, reference: ESC, cells_are_replicates: true}
    grid: {}
    replicates: 1
    quick: true
