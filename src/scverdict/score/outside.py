"""Results judged without a truth: against known genes, gene sets, a bulk study, and each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scverdict.arrays import Flags
from scverdict.errors import InputError, listing
from scverdict.options import Options, flag
from scverdict.recipes import RECIPES
from scverdict.run.results import Results, qvalues
from scverdict.score import similarity
from scverdict.score.bulk import agreement, bulk_calls, read_bulk
from scverdict.score.gene_sets import GeneSets, read_gene_sets
from scverdict.score.gsea import enrichment
from scverdict.score.known_genes import known_gene_tables, read_known_genes
from scverdict.score.names import matching_names
from scverdict.score.tables import Named, labelled, stacked
from scverdict.score.truth import Calls
from scverdict.stats.fdr import ALPHA

#: Every table that `evaluate` can give.
TABLES = (
    "known_genes",
    "known_gene_curves",
    "known_gene_ranks",
    "gene_sets",
    "bulk",
    "similarity",
    "gene_lists",
    "overlap",
)


@dataclass(frozen=True)
class Outside:
    #: Weights, by gene name.
    known_genes: pd.Series | None = None
    gene_sets: GeneSets | None = None
    bulk: pd.DataFrame | None = None
    #: The papers rank only the genes that a workflow calls, which counts against careful tests.
    ranks_called_only: bool = False
    seed: int = 0
    fdr: float = ALPHA

    def check_names(self, genes: pd.DataFrame) -> None:
        """Stop if a file names none of `genes` (gene, symbol)."""
        given: dict[str, Iterable[str]] = {}
        if self.known_genes is not None:
            given["known_genes"] = self.known_genes.index
        if self.gene_sets is not None:
            given["gene_sets"] = self.gene_sets.table["gene"].unique()
        if self.bulk is not None:
            given["bulk"] = matching_names(self.bulk, [*genes["gene"], *genes["symbol"]]).dropna()
        for option, names in given.items():
            if not matching_names(genes, names).isin(list(names)).any():
                raise InputError(
                    f"No gene of {flag(option)} ({listing(names, 3)}) is in the study "
                    f"({listing(genes['symbol'], 3)}). Use the same kind of name, for the same species."
                )


def read_outside(options: Options) -> Outside:
    """Read and check the files of `known_genes`, `gene_sets` and `bulk`, where given."""
    return Outside(
        known_genes=read_known_genes(options.known_genes) if options.known_genes else None,
        gene_sets=read_gene_sets(options.gene_sets) if options.gene_sets else None,
        bulk=read_bulk(options) if options.bulk else None,
        ranks_called_only=RECIPES[options.recipe].ranks_called_only,
        seed=options.seed,
        fdr=options.fdr,
    )


def score_outside(results: Results, outside: Outside) -> dict[str, pd.DataFrame]:
    """The tables of `evaluate` for each cell type and contrast, under those columns.

    Preranked GSEA is left out: it takes genes as independent, and serves only the papers' benchmarks.
    """
    outside, study = replace(outside, gene_sets=None), results.study
    found: list[tuple[str, pd.DataFrame]] = []
    for outline, outcomes in zip(study.outlines, results.outcomes, strict=True):
        tests, calls = np.zeros(len(study.genes), int), {}
        for outcome in outcomes:
            if (own := outcome.estimates) and (tested := ~np.isnan(own.log10_pvalue)).any():
                numbers, rows = np.full((3, len(tests)), np.nan), outcome.gene_rows[tested]
                given = own.effect, np.minimum(own.log10_pvalue, 0), qvalues(own) * ALPHA / outside.fdr
                numbers[:, rows] = np.array(given)[:, tested]
                priority = None
                if own.priority is not None:
                    priority = np.full(len(tests), -np.inf)
                    priority[rows] = own.priority[tested]
                calls[outcome.workflow.name] = replace(Calls.of(*numbers), priority=priority)
                tests[rows] += 1
        rows = results.by_name[tests[results.by_name] > 0]
        calls = {name: one.take(rows) for name, one in calls.items()}
        tables = evaluate(calls, study.genes.iloc[rows], outside, outline.contrast, tests[rows] == len(calls))
        found += labelled(tables, {"cell_type": outline.cell_type, "contrast": outline.contrast})
    return stacked(found)


def evaluate(
    calls: Mapping[str, Calls],
    genes: pd.DataFrame,
    outside: Outside,
    contrast: str,
    tested_by_all: Flags | None = None,
) -> Named:
    """Named tables, some in several parts, for workflows that were run on the same `genes`.

    Bulk results that cover half of the genes are ranked and clustered with the workflows, all on the genes
    that they share. Where workflows filter genes differently, they are compared on those `tested_by_all`.
    """
    if not calls:
        return
    if len(calls) > 1:
        yield "gene_lists", similarity.gene_lists(calls)
        yield "overlap", similarity.overlap(calls)
    bulk, shared = bulk_calls(genes, outside.bulk, contrast)
    on_shared = {name: one.take(shared) for name, one in calls.items()}
    pairs = [(name, other) for name in calls for other in bulk]
    yield (
        "bulk",
        pd.DataFrame({"workflow": a, "bulk": b, **agreement(on_shared[a], bulk[b])} for a, b in pairs),
    )
    if outside.gene_sets:
        names, sets = matching_names(genes, outside.gene_sets.table["gene"]), outside.gene_sets.lists()
        for name, one in {**calls, **bulk}.items():
            table = enrichment(one, names[shared] if name in bulk else names, sets, outside.seed)
            yield from labelled([("gene_sets", table)], {"workflow": name})
    common = np.ones(len(genes), bool) if tested_by_all is None else tested_by_all
    if bulk and shared[common].sum() >= common.sum() / 2:
        calls, genes, common = on_shared | bulk, genes[shared], common[shared]
    if len(calls) > 1 and common.any():
        correlations = similarity.similarity({name: one.take(common) for name, one in calls.items()})
        table = (
            correlations.rename_axis(index="workflow", columns="other").stack().reset_index(name="spearman")
        )
        yield "similarity", table.assign(cluster=table["workflow"].map(similarity.clusters(correlations)))
    if outside.known_genes is not None:
        yield from known_gene_tables(calls, genes, outside.known_genes, outside.ranks_called_only)
