"""What a benchmark's scores, grades and settings mean."""

from scverdict.benchmark.ranking import VALID_FDP
from scverdict.report.tables import OUTSIDE, Glossary

SCORES: Glossary = {
    **OUTSIDE,
    "data_sets": ("Data sets", "How many data sets the figures rest on."),
    "regimes": ("Regimes", "In how many regimes with changed genes the workflow could run."),
    "valid_in": ("Valid in", f"In how many of those its mean FDP is at most {VALID_FDP}."),
    "valid": ("Valid", f"Whether its mean FDP is at most {VALID_FDP}."),
    "called": ("Called", "Genes with q < 0.05."),
    "f05": ("F0.5", "One score of the calls, which weighs false genes above missed ones; 1 is best."),
    "paupr": (
        "pAUPR",
        "How well it ranks: the area under the precision-recall curve to a recall of 0.5; 1 is best.",
    ),
    "fdp": ("FDP", "False discovery proportion: the share of calls that are false. It should be about 0.05."),
    "power": ("Power", "The share of changed genes that are called."),
    "auroc": (
        "Balanced accuracy",
        "The mean of sensitivity and specificity. Li 2023 and scores.tsv call it AUROC.",
    ),
    "fdr": ("FDP at q ≤ 0.05", "The share of calls that are false, which Li 2023 calls FDR."),
    "sensitivity": ("Sensitivity", "The share of changed genes that are called."),
    "specificity": ("Specificity", "The share of unchanged genes that are not called."),
    "accuracy": ("Accuracy", "The share of all genes that are judged rightly."),
    "sign_error_pct": ("Sign errors, %", "Changed genes whose estimate points the wrong way."),
    "sign_error_called_pct": ("Among called, %", "The same among the called ones."),
    "sign_error_large_pct": (
        "Among called and large, %",
        "The same among those with an estimate beyond ±0.5.",
    ),
    "distortion": (
        "Distortion",
        "How far a correction turns the changed genes' fold changes (a cosine distance).",
    ),
    "false_discoveries": ("False discoveries", "Unchanged genes with q < 0.05. There should mostly be none."),
    "false_positives": ("False positives", "Unchanged genes with p < 0.05."),
    "false_positive_pct": ("False positives, %", "Their share of the unchanged genes. It should be about 5."),
    "cpu_seconds": ("Mean CPU seconds", "Per data set. A step that workflows share counts in full for each."),
    "peak_memory_mb": ("Highest memory, MB", "The most that it needed for any data set, beyond the data."),
    "scalability": ("Scalability α", "The slope of seconds on √(cells × genes); lower is better."),
    "cells": ("Cells", ""),
    "genes": ("Genes", "How many genes were scored."),
    "changed_genes": ("Changed genes", "How many of them truly change."),
    "zero_rate": ("Zeros", "The share of counts that are 0."),
    "depth": ("Depth", "The mean of the counts above 0."),
    "cluster": ("Cluster", "A branch of Ward's tree: workflows that rank genes alike."),
    "other": ("Other regime", ""),
    "bakers_gamma": ("Baker's gamma", "How alike two regimes' trees of workflows are; 1 is the same tree."),
    "pvalue": ("p", "From permutations."),
}
PRERANKED: Glossary = {
    "genes": ("Genes", "How many of the set's members were ranked."),
    "normalised_enrichment": (
        "Enrichment",
        "GSEA's normalised score; positive where the set's genes are higher.",
    ),
    "pvalue": (
        "p",
        "From shuffling genes, as the paper did. That takes genes as independent, so it runs low.",
    ),
    "qvalue": ("q", "GSEA's own, with the same flaw."),
    "leading_genes": ("Leading genes", "The first of the members that carry the score."),
}
CONTROLS = {
    "Oracle": "A control that knows the truth: the best possible score.",
    "Shuffled": "A control that calls as many genes at random: the score of chance.",
}
GRADES: Glossary = {
    "known_genes": (
        "Known genes",
        "Good: among the first 10 by pAUC, with KS p < 0.01. Poor: beyond the first 20, or a larger p.",
    ),
    "false_calls": (
        "False calls",
        "Good: in every null regime, a median of no false discovery and at most 5% false positives. Poor: "
        "false discoveries in every null regime, and over 5% false positives in some.",
    ),
    "sign_preservation": (
        "Sign preservation",
        "By its excess of sign errors over Raw_Wilcox's, as a share of the span of their quartiles. Good: "
        "under 30%. Poor: over 60%.",
    ),
    "speed": (
        "Speed",
        "Projected from the largest data set. Good: under 10 minutes for 100,000 cells. Poor: over 3 hours "
        "for those, or over 30 minutes for 7,700.",
    ),
    "scalability": ("Scalability", "Good: α under 1. Poor: α over 2."),
}
SIMULATORS = {
    "donors": "Simulated donors who differ from each other, and in their response.",
    "splatter": "Simulated cells in batches, by splatter's model, with no differences between donors.",
    "li": "Simulated counts as in Li 2023, with neither batches nor donors.",
    "cell_split": "A real study's cells, dealt to two groups within batches, with changes thinned in.",
    "donor_split": "A real study's samples, relabelled whole, with changes thinned in.",
    "none": "A real study as it is, whose truth is unknown.",
}
#: Of the simulators. Spreads are standard deviations on the natural log scale.
SETTINGS = {
    "design": "paired: each donor is in both groups. nested: each is in one.",
    "control_donors": "Donors among the controls.",
    "case_donors": "Donors among the cases.",
    "genes": "Genes simulated.",
    "cells": "The median number of cells in a sample.",
    "cells_sd": "The spread of that number between samples, on the log scale.",
    "depth": "The mean count per gene and cell.",
    "dispersion": "How much cells of one sample differ, as a negative binomial dispersion.",
    "donor_sd": "The median gene's spread between donors, on the log scale.",
    "response_sd": "Its spread between one donor's samples: how much donors differ in their response.",
    "gene_sd": "How much those spreads differ between genes.",
    "tail_df": "Degrees of freedom of the donors' effects; fewer give more outliers.",
    "case_sd_ratio": "The spread among cases over that among controls.",
    "outlier_sd_ratio": "The spread of one outlying donor over that of the others.",
    "de_share": "The share of genes that change; 0 is a null.",
    "up_share": "The share of the changed genes that rise.",
    "de_down_share": "The share of the changed genes that fall.",
    "log2fc": "The median size of a change, in log2.",
    "de_effect": "The location and scale of the changes' log factors.",
    "composition_shift": "The share of a case cell's counts that five genes take over.",
    "batches": "The number of batches.",
    "batch_sd": "The spread between batches, on the log scale.",
    "batch_effect": "The location and scale of the batches' log factors.",
    "batch_cells": "Cells in each batch.",
    "cell_types": "The number of cell types.",
    "abundance_ratio": "A cell type's number of cells in cases over that in controls.",
    "control_share": "The share of cells that are controls.",
    "control_tenths": "The tenths of each batch that become controls.",
    "library_location": "The mean log of a cell's total count.",
    "library_scale": "The spread of that log.",
    "dropout_midpoint": "The log mean at which half of the counts drop out.",
    "max_zero_rate": "Genes with this share of zeros in any batch are left out.",
    "count_divisor": "Counts are divided by this, to lower the depth.",
    "template": "The real data whose means and variances are imitated.",
    "distribution": "The distribution of the counts.",
    "cells_per_group": "Cells in each group.",
    "keep_beta": "The beta distribution of the chance that a changed gene's count is kept.",
    "min_cells": "A donor with fewer cells in a condition is left out.",
}
