"""Results judged without a truth: against known genes, gene sets, a bulk study, and each other."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scverdict.arrays import Flags
from scverdict.errors import InputError, listing
from scverdict.options import Options, flag
from scverdict.score import similarity
from scverdict.score.bulk import agreement, gene_column, header, read_bulk
from scverdict.score.gene_sets import enrichment, read_gmt
from scverdict.score.known_genes import Recovery, gene_ranks
from scverdict.score.truth import Calls
from scverdict.stats.fdr import ALPHA
from scverdict.study.read.table import read_table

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
_CURVE_POINTS = 100

Named = Iterator[tuple[str, pd.DataFrame]]


@dataclass(frozen=True)
class Outside:
    #: Weights, by gene name.
    known_genes: pd.Series | None = None
    gene_sets: dict[str, list[str]] | None = None
    bulk: pd.DataFrame | None = None
    #: The papers rank only the genes that a workflow calls, which counts against careful tests.
    ranks_called_only: bool = False
    seed: int = 0

    def check_names(self, genes: pd.DataFrame) -> None:
        """Stop if a file names none of `genes` (gene, symbol)."""
        given: dict[str, Iterable[str]] = {}
        if self.known_genes is not None:
            given["known_genes"] = self.known_genes.index
        if self.gene_sets is not None:
            given["gene_sets"] = dict.fromkeys(gene for genes in self.gene_sets.values() for gene in genes)
        if self.bulk is not None:
            given["bulk"] = _names(self.bulk, [*genes["gene"], *genes["symbol"]]).dropna()
        for option, names in given.items():
            if not _names(genes, names).isin(list(names)).any():
                raise InputError(
                    f"No gene of {flag(option)} ({listing(names, 3)}) is in the study "
                    f"({listing(genes['symbol'], 3)}). Use the same kind of name, for the same species."
                )


def _names(genes: pd.DataFrame, wanted: Iterable[str]) -> pd.Index:
    """The genes' identifiers or their symbols, whichever has more of `wanted`."""
    wanted = list(wanted)
    columns = (pd.Index(genes[kind]) for kind in ("gene", "symbol") if kind in genes)
    return max(columns, key=lambda names: names.isin(wanted).sum())


def read_outside(options: Options) -> Outside:
    """Read and check the files of `known_genes`, `gene_sets` and `bulk`, where given."""
    return Outside(
        known_genes=_read_known_genes(options.known_genes) if options.known_genes else None,
        gene_sets=read_gmt(options.gene_sets) if options.gene_sets else None,
        bulk=read_bulk(options) if options.bulk else None,
        ranks_called_only=options.recipe != "standard",
        seed=options.seed,
    )


def _read_known_genes(path: str) -> pd.Series:
    """A list of genes, a table with gene and weight, or a survival table for its prognostic genes."""
    table = read_table(path)
    if header(table, ("time",)) and header(table, ("event",)):
        from scverdict.score.prognostic import prognostic_genes

        found = prognostic_genes(table).query(f"qvalue < {ALPHA}")
        if found.empty:
            raise InputError(f"No gene of the survival table {path!r} is prognostic at q < {ALPHA}.")
        return pd.Series(1.0, found["gene"])
    if table.shape[1] == 2 and pd.notna(pd.to_numeric(table.columns[1], errors="coerce")):
        raise InputError(f"{path!r} has no header. Add one that names its columns gene and weight.")
    names, weight = table[gene_column(table)], header(table, ("weight",))
    if table.shape[1] == 1:
        names = pd.Series([table.columns[0], *names])  # a plain list has no header, and a header is no gene
    weights = pd.to_numeric(table[weight], errors="coerce") if weight else pd.Series(1.0, names.index)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(
            f"{path!r} must list genes; any weights must be numbers from 0 up, not all of them 0."
        )
    return weights[weights > 0].groupby(names.str.strip()).max()


def score_outside(
    results: pd.DataFrame, outside: Outside, enriched: Collection[str] | None = None
) -> dict[str, pd.DataFrame]:
    """The tables of `evaluate` for each cell type and contrast of a results table, under those columns."""
    found: list[tuple[str, pd.DataFrame]] = []
    for (cell_type, contrast), rows in results.groupby(["cell_type", "contrast"], sort=False, observed=True):
        tested = rows[rows["log10_pvalue"].notna()]
        genes = tested[["gene", "symbol"]].drop_duplicates("gene").sort_values("gene")
        calls = {}
        for name, own in tested.groupby("workflow", sort=False, observed=True):
            numbers = own.set_index("gene")[["effect", "log10_pvalue", "qvalue"]].reindex(genes["gene"])
            calls[name] = Calls.of(*numbers.to_numpy(float).T)
        labels = {"cell_type": cell_type, "contrast": contrast}
        found += labelled(evaluate(calls, genes, outside, contrast, enriched), labels)
    return stacked(found)


def labelled(tables: Named, labels: Mapping[str, str]) -> Named:
    for name, table in tables:
        yield name, table.assign(**labels)[[*labels, *table.columns]]


def stacked(tables: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """One table per name, without the empty ones."""
    parts = defaultdict(list)
    for name, table in tables:
        if len(table):
            parts[name].append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def evaluate(
    calls: Mapping[str, Calls],
    genes: pd.DataFrame,
    outside: Outside,
    contrast: str,
    enriched: Collection[str] | None = None,
) -> Named:
    """Named tables, some in several parts, for workflows that were run on the same `genes`.

    Gene sets take seconds per workflow, so `enriched` can name the ones that need them. Bulk results that
    cover half of the genes are ranked and clustered with the workflows, all on the genes that they share.
    """
    if not calls:
        return
    if len(calls) > 1:
        yield "gene_lists", similarity.gene_lists(calls)
        yield "overlap", similarity.overlap(calls)
    bulk, shared = _bulk_calls(genes, outside.bulk, contrast)
    on_shared = {name: one.take(shared) for name, one in calls.items()}
    pairs = [(name, other) for name in calls for other in bulk]
    yield (
        "bulk",
        pd.DataFrame({"workflow": a, "bulk": b, **agreement(on_shared[a], bulk[b])} for a, b in pairs),
    )
    if outside.gene_sets:
        names = _names(genes, {gene for members in outside.gene_sets.values() for gene in members})
        for name, one in {**calls, **bulk}.items():
            if enriched is None or name in enriched or name in bulk:
                table = enrichment(
                    one, names[shared] if name in bulk else names, outside.gene_sets, outside.seed
                )
                yield from labelled(iter([("gene_sets", table)]), {"workflow": name})
    if bulk and shared.mean() >= 0.5:
        calls, genes = on_shared | bulk, genes[shared]
    if len(calls) > 1:
        correlations = similarity.similarity(calls)
        table = (
            correlations.rename_axis(index="workflow", columns="other").stack().reset_index(name="spearman")
        )
        yield "similarity", table.assign(cluster=table["workflow"].map(similarity.clusters(correlations)))
    if outside.known_genes is not None:
        yield from _known_gene_tables(calls, genes, outside.known_genes, outside.ranks_called_only)


def _bulk_calls(
    genes: pd.DataFrame, bulk: pd.DataFrame | None, contrast: str
) -> tuple[dict[str, Calls], Flags]:
    """Each bulk result on the genes that it shares with the study, and which of the study's those are."""
    if bulk is None:
        return {}, np.zeros(len(genes), bool)
    bulk = bulk[bulk["contrast"].isin(["", contrast]) & bulk["log10_pvalue"].notna()]
    bulk = bulk.assign(name=_names(bulk, [*genes["gene"], *genes["symbol"]]))
    names = _names(genes, bulk["name"])
    shared = names.isin(bulk["name"])
    calls = {}
    for workflow, rows in bulk.groupby("workflow") if shared.any() else ():
        # q-values are those of the whole bulk study. Of a gene's several probes, the strongest stands for it.
        rows = rows.sort_values("log10_pvalue", kind="stable")
        whole = Calls.of(rows["effect"].to_numpy(float), rows["log10_pvalue"].to_numpy(float))
        numbers = pd.DataFrame(vars(whole), rows["name"]).groupby(level=0).first().reindex(names[shared])
        calls[workflow] = Calls.of(*numbers.to_numpy().T)
    return calls, shared


def _known_gene_tables(
    calls: Mapping[str, Calls], genes: pd.DataFrame, known: pd.Series, called_only: bool
) -> Named:
    names = _names(genes, known.index)
    weights = known.reindex(names).fillna(0).to_numpy(float)
    is_known = weights > 0
    for workflow, one in calls.items():
        summary = {"workflow": workflow, "genes": len(names), "known_genes": is_known.sum()}
        if is_known.any():
            recovery = Recovery(gene_ranks(one, called_only), weights)
            summary |= {"called": (one.called & is_known).sum(), "pauc": recovery.pauc()}
            summary["pauc_by_chance"] = recovery.pauc_by_chance()
            summary["ks_distance"], summary["ks_pvalue"] = recovery.truncated_ks()
            rank = np.unique(np.linspace(0, recovery.top, _CURVE_POINTS + 1).astype(int))
            curve = {"rank": rank, "score": recovery.cumulative(rank), "chance": recovery.chance(rank)}
            yield "known_gene_curves", pd.DataFrame({"workflow": workflow, **curve})
            places = {"gene": names, "weight": weights, "percentile": 100 * gene_ranks(one) / len(names)}
            yield "known_gene_ranks", pd.DataFrame({"workflow": workflow, **places})[is_known]
        yield "known_genes", pd.DataFrame([summary])
