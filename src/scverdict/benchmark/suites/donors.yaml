description: >
  What neither paper tests: donors who differ, and who differ in their response. With --data and --donor,
  nulls and spike-ins are also made from that study's own donors.
recipe: standard
workflows:
  - Mixed
  - Pseudobulk_DESeq2_Cov
  - Pseudobulk_edgeR_Cov
  - Pseudobulk_limmavoom_Cov
  - Pseudobulk_limmatrend_Cov
  - Pseudobulk_edgeR
  - Raw_Wilcox
  - limmatrend_Cov
  - MAST_Cov
  - edgeR_Cov
  - LogN_REM

defaults:
  simulator: donors
  replicates: 10
  quick: {settings: {genes: 1000}, replicates: 2}

regimes:
  - {name: nested_2v2, settings: {control_donors: 2, case_donors: 2}}
  - {name: nested_3v3, settings: {control_donors: 3, case_donors: 3}}
  - {name: nested_5v5}
  - {name: nested_10v10, settings: {control_donors: 10, case_donors: 10, batches: 2, log2fc: 0.6}}
  - {name: nested_20v20, settings: {control_donors: 20, case_donors: 20, batches: 4, log2fc: 0.4}}
  - {name: paired_2, settings: {design: paired, control_donors: 2, case_donors: 2}}
  - {name: paired_3, settings: {design: paired, control_donors: 3, case_donors: 3}}
  - {name: paired_8, settings: {design: paired, control_donors: 8, case_donors: 8, log2fc: 0.5}}
  - name: paired_20
    settings: {design: paired, control_donors: 20, case_donors: 20, log2fc: 0.3}
    quick: false
  - {name: uniform_response, settings: {design: paired, response_sd: 0, log2fc: 0.5}}
  - {name: varied_response, settings: {design: paired, response_sd: 0.3}}
  - {name: unequal_cells, settings: {control_donors: 6, case_donors: 6, cells: 50, cells_sd: 1.3}}
  - {name: rare_in_cases, settings: {control_donors: 6, case_donors: 6, cells: 150, abundance_ratio: 0.15}}
  - {name: variable_cases, settings: {control_donors: 15, case_donors: 5, case_sd_ratio: 2.5}}
  - {name: outlying_donor, settings: {control_donors: 6, case_donors: 6, outlier_sd_ratio: 4}}
  - {name: composition_shift, settings: {composition_shift: 0.4}}
  - {name: all_one_way, settings: {control_donors: 10, case_donors: 10, de_share: 0.2, up_share: 1}}
  - {name: null_nested, settings: {control_donors: 4, case_donors: 4, de_share: 0}}
  - {name: null_paired, settings: {design: paired, de_share: 0}}

  - {name: real_nested, simulator: donor_split, quick: {replicates: 2}}
  - {name: real_nested_null, simulator: donor_split, settings: {de_share: 0}, quick: {replicates: 2}}
  - {name: real_paired, simulator: donor_split, settings: {design: paired}, quick: {replicates: 2}}
  - name: real_paired_null
    simulator: donor_split
    settings: {design: paired, de_share: 0}
    quick: {replicates: 2}
