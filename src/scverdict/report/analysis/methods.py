"""A methods paragraph for a paper, which covers all that the page shows."""

from collections.abc import Iterator

from scverdict.catalog import DEFAULT, FAMILIAR, all_workflows
from scverdict.catalog.table import steps_in_words
from scverdict.recipes import RECIPES
from scverdict.report.analysis.audition import rule
from scverdict.report.analysis.outputs import Outputs
from scverdict.report.words import joined

_MIXED = (
    "a linear mixed model of each sample's log expression, whose variance is that of sampling cells and "
    "counts plus variances between samples and donors, moderated across genes (after Smyth 2004, Stat Appl "
    "Genet Mol Biol 3:3)"
)
_DESIGNS = {
    "paired": "paired within donors",
    "nested": "with donors as replicates",
    "repeated": "with donors as replicates and their samples as repeated measures",
    "cells": "with cells as replicates",
}
_FILTERS = {
    "sums": "Genes with too few counts in the samples' sums were not tested.",
    "pooled cells": "Genes were tested if at least 5% of the cells detected them.",
    "none": "All genes with any counts were tested.",
}
#: By the table that it describes.
_FURTHER = {
    "gene_set_matches": (
        "Gene sets were tested on each sample's mean standardised expression of the set, in the genes' "
        "mixed model, so that donors are the replicates; the self-contained and competitive questions are "
        "those of fry and camera (Wu et al. 2010, Bioinformatics 26:2176; Wu and Smyth 2012, Nucleic Acids "
        "Res 40:e133)."
    ),
    "proportions": (
        "Each cell type's log count was compared with those of the types that did not change, in the same "
        "mixed model, with every sample weighted by its cells."
    ),
    "responses": (
        "Differences between cell types were tested by an F-test of the effects' heterogeneity, allowing for "
        "common donors."
    ),
    "response_sizes": (
        "A cell type's response was sized as the root mean square log2 fold change of its most abundant "
        "genes, less the part due to noise."
    ),
    "answer_checks": "The tests of gene sets and proportions were checked with the labels dealt at random.",
    "subtypes": "Genes whose change a shift in the mix of subtypes could explain were flagged.",
    "variance": (
        "Variance was partitioned from the same fit (Hoffman and Schadt 2016, BMC Bioinformatics 17:483)."
    ),
    "donors_needed": "The donors needed for 80% power were projected from the fitted variances.",
    "sample_positions": (
        "Samples were checked for outliers, and shown on the principal components of their log sums."
    ),
    "cell_variance": (
        "The cells' variation was apportioned by principal variance component analysis, as in Nguyen et "
        "al. 2023."
    ),
    "sex": "Donors' sex was read from XIST and genes of the Y chromosome.",
    "similarity": "Workflows were compared by the Spearman correlation of their signed log p-values.",
    "known_genes": (
        "Recovery of known genes was scored by the partial area under their cumulative weight and a "
        "truncated Kolmogorov-Smirnov test (Nguyen et al. 2023)."
    ),
    "bulk": "Results were compared with bulk data on the genes that both have.",
}
_PRERANKED = "Gene sets were ranked by preranked GSEA (Subramanian et al. 2005, PNAS 102:15545)."


def methods_paragraph(outputs: Outputs) -> str:
    versions = outputs.record["versions"]
    sentences = [
        *_on_the_study(outputs),
        *_on_the_genes(outputs),
        *_on_the_audition(outputs),
        *([_PRERANKED] if "normalised_enrichment" in outputs.tables.get("gene_sets", ()) else []),
        *(sentence for name, sentence in _FURTHER.items() if len(outputs.tables.get(name, ()))),
        f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}.",
    ]
    return " ".join(sentences)


def _on_the_study(outputs: Outputs) -> Iterator[str]:
    options, designs = outputs.options, outputs.record["designs"]
    kinds = sorted({design["kind"] for design in designs})
    where = " in each cell type" if outputs.samples["cell_type"].nunique() > 1 else ""
    yield (
        f"Differential expression was analysed{where} with scverdict "
        f"{outputs.record['versions']['scverdict']} ({options['recipe']} recipe, {options['engine']} "
        f"engine, seed {options['seed']}), {' or '.join(_DESIGNS[kind] for kind in kinds)}."
    )
    if formulas := dict.fromkeys(design["formula"] for design in designs if "formula" in design):
        yield f"The model was {' or '.join(formulas)}."
    elif terms := [*filter(None, [options["batch"]]), *options["covariate"]]:
        yield f"The design included {joined(terms, len(terms))}, where estimable."
    if kinds != ["cells"] and options["min_cells"] > 1:
        yield f"Samples with fewer than {options['min_cells']} cells were left out."
    own_filter = outputs.chosen == DEFAULT and "qvalue_own" in outputs.tables["genes"]
    yield _FILTERS["sums" if own_filter else RECIPES[options["recipe"]].gene_filter]


def _on_the_genes(outputs: Outputs) -> Iterator[str]:
    genes, workflow = outputs.tables["genes"], all_workflows().get(outputs.chosen)
    if outputs.chosen == DEFAULT:
        yield f"Results are from {DEFAULT}, {_MIXED}."
    else:
        steps = f", with the steps {steps_in_words(workflow)}" if workflow else ""
        yield f"Results are from {outputs.chosen}{steps}."
    if size := outputs.options.get("min_log2fc"):
        yield f"Each change was tested against a log2 fold change of {size:g}."
    procedure = "Benjamini and Hochberg 1995, J R Stat Soc B 57:289"
    if outputs.chosen == DEFAULT and "qvalue_own" in genes:
        anchor = (
            "the given reference genes"
            if outputs.options["reference_genes"]
            else "the peak of all genes' changes"
        )
        yield f"Changes were measured from {anchor}."
        shared = "" if genes["qvalue_own"].equals(genes["qvalue"]) else " that draw on the other cell types"
        procedure += (
            f", with weights{shared} after Genovese et al. 2006, Biometrika 93:509, and Storey 2002, J R "
            "Stat Soc B 64:479"
        )
    yield (
        f"Genes were called at a false discovery rate of {outputs.fdr:g} within each cell type and contrast "
        f"({procedure})."
    )
    if outputs.chosen != FAMILIAR and genes["edger_qvalue"].count():
        yield (
            "edgeR on the samples' sums gave a second opinion (Robinson et al. 2010, Bioinformatics 26:139)."
        )
    yield (
        "Called genes were flagged if they rested on one donor, followed depth or cell numbers, or could be "
        "ambient RNA. Figures show each sample's summed counts as log2(1 + counts per million)."
    )


def _on_the_audition(outputs: Outputs) -> Iterator[str]:
    board = outputs.tables["verdict"]
    if not len(tried := board.loc[board["trials"] > 0, "workflow"].unique()):
        return
    yield (
        f"{joined(tried, len(tried))} {'were' if len(tried) > 1 else 'was'} auditioned on versions of the "
        "data in which the real effects were removed and known ones planted by binomial thinning (Gerard "
        f"2020, BMC Bioinformatics 21:206). {rule(outputs)}"
    )
    if "limits" in outputs.record:
        yield "The bounds are betting bounds (Waudby-Smith and Ramdas 2024, J R Stat Soc B 86:1)."
    if "half_calls" in board and board["half_calls"].count():
        yield "Calls on half of the donors were checked by limma-voom on the other half."
    verdicts = board.loc[board["chosen"], "verdict"].value_counts()
    tally = joined(f"{name} ({count})" for name, count in verdicts.items())
    yield f"The verdicts of {outputs.chosen} were {tally}."


def citations(outputs: Outputs) -> str:
    known = all_workflows()
    workflows = [known[name] for name in outputs.tables["verdict"]["workflow"].unique() if name in known]
    steps = {step.name: step.citation for one in workflows for step in one.steps if step.citation}
    papers = "Nguyen et al. 2023, Nat Commun 14:1570; Li et al. 2023, doi:10.21203/rs.3.rs-2670717/v1"
    return "\n".join(
        [f"Workflows and scores: {papers}.", *(f"{name}: {text}." for name, text in steps.items())]
    )
