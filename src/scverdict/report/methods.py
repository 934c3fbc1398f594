"""A methods paragraph for a paper."""

from collections.abc import Iterator

from scverdict.catalog import DEFAULT, all_workflows
from scverdict.catalog.table import steps_in_words
from scverdict.recipes import RECIPES
from scverdict.stats.fdr import ALPHA
from scverdict.study.gene_filter import LEAST_TOTAL
from scverdict.verdict.findings import Findings
from scverdict.verdict.scorecard import FDP_LIMIT

_MIXED = (
    "a test that estimates each sample's expression from its cells and regresses it on the design, with a "
    "variance made of the sampling of cells and a between-sample variance whose prior is learned across genes"
)
_DESIGNS = {
    "paired": "paired within donors",
    "nested": "with donors as replicates",
    "cells": "with cells as replicates",
}
_ON_CELLS = f"Genes with at least {LEAST_TOTAL} counts were tested."
_FILTERS = {
    "sums": "Genes were filtered on the samples' summed counts, by the rule of edgeR's filterByExpr.",
    "pooled cells": "Genes were tested if at least 5% of the cells detected them.",
    "none": "All genes with any counts were tested.",
}


def methods_paragraph(findings: Findings, versions: dict[str, str]) -> str:
    sentences = [
        *_on_the_study(findings, versions["scverdict"]),
        *_on_the_audition(findings),
        *_on_the_results(findings),
        f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}.",
    ]
    return " ".join(sentences)


def _on_the_study(findings: Findings, version: str) -> Iterator[str]:
    options = findings.options
    kinds = sorted({outline.design.kind for outline in findings.study.outlines})
    where = " in each cell type" if options.cell_type else ""
    yield (
        f"Differential expression by {options.condition} was analysed{where} with scverdict {version} "
        f"({options.recipe} recipe, {options.engine} engine, seed {options.seed}), "
        f"{' or '.join(_DESIGNS[kind] for kind in kinds)}."
    )
    if kinds != ["cells"]:
        yield f"Samples with fewer than {options.min_cells} cells were left out."
    gene_filter = RECIPES[options.recipe].gene_filter
    yield _ON_CELLS if kinds == ["cells"] and gene_filter == "sums" else _FILTERS[gene_filter]


def _on_the_audition(findings: Findings) -> Iterator[str]:
    tried = findings.verdict.loc[findings.verdict["trials"] > 0, "workflow"].unique()
    if len(tried):
        yield (
            f"The workflows {', '.join(tried)} were auditioned on versions of the data in which the real "
            "effects were removed and known ones planted by binomial thinning "
            "(Gerard 2020, BMC Bioinformatics 21:206). A workflow passed if the upper end of the 95% "
            f"interval of its mean false discovery proportion at q < {ALPHA} was at most {FDP_LIMIT}."
        )


def _on_the_results(findings: Findings) -> Iterator[str]:
    options, chosen = findings.options, all_workflows()[findings.chosen]
    method = _MIXED if chosen.name == DEFAULT else f"with the steps {steps_in_words(chosen)}"
    terms = [*filter(None, [options.batch]), *options.covariate]
    if terms and chosen.adjusted:
        method += f", adjusted where estimable for {', '.join(terms)}"
    yield f"Results are from {chosen.name}, {method}."
    verdicts = findings.summary["verdict"].value_counts()
    yield (
        f"It was chosen because {findings.choice.reason}; its verdicts were "
        f"{', '.join(f'{verdict} ({count})' for verdict, count in verdicts.items())}."
    )
    yield (
        "p-values were adjusted within each cell type and contrast "
        "(Benjamini and Hochberg 1995, J R Stat Soc B 57:289)."
    )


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
