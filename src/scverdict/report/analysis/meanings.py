"""What the columns, flags and verdicts of an analysis mean, for the page and the workbook."""

from collections.abc import Iterable

#: The columns of genes.tsv.
COLUMNS = {
    "cell_type": "The cells that were compared.",
    "contrast": "What was compared with what.",
    "workflow": "The test that gave these results.",
    "gene": "The gene's unique identifier.",
    "symbol": "The gene's name, as the input has it.",
    "effect": "The test's own estimate of the change; positive is higher in the first side of the contrast.",
    "effect_scale": "The unit of that estimate.",
    "standard_error": "The uncertainty of that estimate, in the same unit.",
    "pvalue": "How often chance alone would give evidence this strong, for this one gene.",
    "log10_pvalue": "The logarithm of the p-value, which stays exact where that rounds to 0.",
    "qvalue": "The share of false genes to expect in a list that goes as far as this one.",
    "qvalue_own": "The q-value from this cell type alone, without evidence from the others.",
    "qvalue_all_cell_types": "The q-value if all cell types' genes form one list.",
    "status": "ok, or why the gene has no result.",
    "log2fc": "The log2 fold change: 1 is twice as high in the first side of the contrast, −1 half as high.",
    "log2fc_low": "The lower end of the log2 fold change's 95% interval.",
    "log2fc_high": "The upper end of that interval.",
    "log2fc_shrunken": "The log2 fold change, drawn towards 0 as far as it is uncertain. Best for ranking.",
    "mean_expression": "The mean count per compared cell.",
    "detected_reference": "The share of the reference's cells that have any count of the gene.",
    "detected_target": "The same share on the other side.",
    "called": "Whether the gene counts as changed: its q-value is below {fdr:g}, and the test did not fail.",
    "verdict": "How the test did in its audition here: pass, undetermined or fail.",
    "flags": "Reasons to look twice at the gene.",
    "edger_log2fc": "The log2 fold change by edgeR on the samples' sums, the test that reviewers know.",
    "edger_qvalue": "The q-value by edgeR on the samples' sums, as a second opinion.",
    "detectable_log2fc": "The smallest log2 fold change that this study would find in the gene 4 times in 5.",
}
#: By the words that a flag or status starts with.
_REMARKS = {
    "rests on one donor": "Without the named donor, under half of the change is left.",
    "follows depth": "Allowing for the samples' counts per cell leaves under half of the change.",
    "follows cell numbers": "Allowing for the samples' numbers of cells leaves under half of the change.",
    "likely ambient RNA": (
        "The change may be RNA that leaked from the named cell type, where it is far higher."
    ),
    "subtype shift": "A change in the mix of cells, by the named label, could explain the change.",
    "zero in one group": "One side has no counts at all, so the size of the change is a rough guess.",
    "no counts": "The gene is zero in every compared sample.",
    "no zero": "So many genes move that the unchanged ones cannot be told. Name some with --reference-genes.",
    "outlier by Cook's distance": "DESeq2 found one sample's count too far from the others to test the gene.",
    "too few counts": "The gene is in the data, but too rarely seen in this cell type to be tested.",
}
VERDICTS = {
    "pass": "In trials on these data, the test kept false genes rare.",
    "undetermined": "The trials could not tell, mostly for want of donors. Treat the genes as leads.",
    "fail": "In trials on these data, too many of its genes were false.",
}


def column_meaning(column: str, fdr: float) -> str:
    return COLUMNS.get(column, "").format(fdr=fdr)


def remark_meanings(remarks: Iterable[str]) -> dict[str, str]:
    """Of those flags and statuses that occur."""
    text = "\n".join(remarks)
    return {remark: meaning for remark, meaning in _REMARKS.items() if remark in text}


def verdict_meanings(verdicts: Iterable[str]) -> dict[str, str]:
    """Of the three verdicts, and of any other that occurs."""
    shown = {"pass", "undetermined", "fail", *verdicts}
    return {verdict: meaning for verdict, meaning in VERDICTS.items() if verdict in shown}
