"""A methods paragraph for a paper."""

from scverdict.catalog import DEFAULT, all_workflows
from scverdict.catalog.table import steps_in_words
from scverdict.verdict.findings import Findings

_MIXED = (
    "a test that estimates each sample's expression from its cells and regresses it on the design, with a "
    "variance made of the sampling of cells and a between-sample variance whose prior is learned across genes"
)
_ON_CELLS = "Genes with at least 15 counts were tested."
_FILTERS = {
    "sums": "Genes were filtered on the samples' summed counts, by the rule of edgeR's filterByExpr.",
    "pooled cells": "Genes were tested if at least 5% of the cells detected them.",
    "none": "All genes with any counts were tested.",
}


def methods_paragraph(findings: Findings, versions: dict[str, str], gene_filter: str) -> str:
    options, chosen = findings.options, all_workflows()[findings.chosen]
    kinds = sorted({outline.design.kind for outline in findings.study.outlines})
    designs = {
        "paired": "paired within donors",
        "nested": "with donors as replicates",
        "cells": "with cells as replicates",
    }
    others = findings.verdict.loc[findings.verdict["trials"] > 0, "workflow"].unique()
    verdicts = findings.summary["verdict"].value_counts()
    adjusted = [*filter(None, [options.batch]), *options.covariate]
    method = _MIXED if chosen.name == DEFAULT else f"with the steps {steps_in_words(chosen)}"
    sentences = [
        f"Differential expression by {options.condition} was analysed with scverdict {versions['scverdict']}"
        + " in each cell type" * bool(options.cell_type)
        + f" ({options.recipe} recipe, {options.engine} engine, seed {options.seed}),"
        + f" {' or '.join(designs[kind] for kind in kinds)}.",
        f"Samples with fewer than {options.min_cells} cells were left out." * (kinds != ["cells"]),
        _ON_CELLS if kinds == ["cells"] and gene_filter == "sums" else _FILTERS[gene_filter],
        f"The workflows {', '.join(others)} were auditioned on versions of the data in which the real "
        "effects were removed and known ones planted by binomial thinning "
        "(Gerard 2020, BMC Bioinformatics 21:206).",
        "A workflow passed if the upper end of the 95% interval of its mean false discovery proportion at "
        "q < 0.05 "
        "was at most 0.1.",
        f"Results are from {chosen.name}, {method}"
        + f", adjusted where estimable for {', '.join(adjusted)}" * bool(adjusted and chosen.adjusted)
        + ".",
        f"It was chosen because {findings.choice.reason}; its verdicts were "
        f"{', '.join(f'{verdict} ({count})' for verdict, count in verdicts.items())}.",
        "p-values were adjusted within each cell type and contrast "
        "(Benjamini and Hochberg 1995, J R Stat Soc B 57:289).",
        f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}.",
    ]
    return " ".join(filter(None, sentences))


def citations(findings: Findings) -> str:
    steps = {
        step.name: step.citation
        for one in findings.fits.outcomes[0]
        for step in one.workflow.steps
        if step.citation
    }
    lines = [f"{name}: {citation}." for name, citation in steps.items()]
    papers = "Nguyen et al. 2023, Nat Commun 14:1570; Li et al. 2023, doi:10.21203/rs.3.rs-2670717/v1"
    return "\n".join([f"Workflows and scores: {papers}.", *lines])
