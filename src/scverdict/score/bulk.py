"""A bulk study as a comparator: its results as given, or its counts tested here."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scverdict import catalog
from scverdict.arrays import Flags
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.score.names import gene_column, header, matching_names
from scverdict.score.truth import Calls
from scverdict.study.read.files import extension, local_path
from scverdict.study.read.names import fold, is_number
from scverdict.study.read.table import read_table

if TYPE_CHECKING:
    from anndata import AnnData

    from scverdict.study.prepare import Data

#: Headers as scverdict, DESeq2, edgeR, limma and Seurat write them, the most telling first.
_EFFECT = ("log2fc", "log2foldchange", "logfc", "avg_log2fc", "log2_fold_change", "effect")
_PVALUE = ("pvalue", "p.value", "p_value", "p_val", "pval", "p")
_TABLES = {".tsv", ".csv", ".txt", ".xlsx"}
_WORKFLOWS = [f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend")]
_SAMPLE = "(bulk sample)"


def read_bulk(options: Options) -> pd.DataFrame:
    """contrast (empty for given results), workflow, gene, effect, log10_pvalue."""
    path = str(options.bulk)
    if extension(local_path(path)) not in _TABLES:
        return _tested(path, options)
    table = read_table(path)
    effect, pvalue = header(table, _EFFECT), header(table, _PVALUE)
    if effect is None or pvalue is None:
        return _tested(_counts_table(table, options), options)
    table = table[table[gene_column(table)].notna()]  # as a row of units under the header
    effects, pvalues = (pd.to_numeric(table[name], errors="coerce") for name in (effect, pvalue))
    for name, numbers in ((effect, effects), (pvalue, pvalues)):
        # A word marks a gene that was not tested, but (1.5) or <0.001 would be lost as one.
        for line in table.index[numbers.isna() & table[name].str.contains(r"\d", na=False)]:
            raise InputError(f"{path}: Line {line:,} holds {table.at[line, name]!r}. Write plain numbers.")
    if pvalues.isna().all() or effects.isna().all() or not pvalues.dropna().between(0, 1).all():
        raise InputError(f"In --bulk, {effect!r} must hold numbers and {pvalue!r} p-values from 0 to 1.")
    columns = {
        "gene": table[gene_column(table)],
        "effect": effects,
        "log10_pvalue": np.log10(pvalues.clip(lower=5e-324)),
    }
    return pd.DataFrame({"contrast": "", "workflow": "Bulk", **columns}).reset_index(drop=True)


def _counts_table(table: pd.DataFrame, options: Options) -> "AnnData":
    """Samples in rows or in columns; the design is in columns or rows named like the study's."""
    from anndata import AnnData

    condition = (fold(options.condition),)
    if header(table, condition) is None:
        table = table.set_index(gene_column(table)).T.rename_axis(index=None)
    else:
        table = table.set_index(header(table, ("sample", "id")) or table.columns[0], drop=False)
    if header(table, condition) is None:
        raise InputError(
            f"--bulk takes results, with an effect column ({listing(_EFFECT)}) and a p-value column "
            f"({listing(_PVALUE)}), or counts with a row or column {options.condition!r} that gives each "
            "sample's condition."
        )
    named = {fold(name) for name in (options.condition, options.donor, options.batch, *options.covariate)}
    numbers = pd.DataFrame(pd.to_numeric(table.to_numpy().ravel(), errors="coerce").reshape(table.shape))
    is_text = ~table.map(lambda value: is_number(str(value))).any().to_numpy()
    is_label = is_text | [fold(name) in named or name == table.index.name for name in table]
    for row, column in np.argwhere(numbers.isna().to_numpy() & ~is_label)[:1]:
        raise InputError(
            f"In --bulk, {table.columns[column]!r} has the count {table.iat[row, column] or ''!r}. "
            "Write plain numbers."
        )
    genes = pd.DataFrame(index=table.columns[~is_label].astype(str).rename(None))
    samples = table.loc[:, is_label].reset_index(drop=True).rename(index=str)
    return AnnData(numbers.loc[:, ~is_label].to_numpy(float), samples, genes)


def _tested(counts: "Data", options: Options) -> pd.DataFrame:
    """The study's contrasts, adjusted for those of its donor, batch and covariates that the bulk data has."""
    from anndata import AnnData

    from scverdict.run.outcome import Settings
    from scverdict.run.study import run_study
    from scverdict.study.prepare import prepare
    from scverdict.study.read import read_counts
    from scverdict.study.read.spool import in_memory

    try:
        raw = read_counts(counts, Options(estimated_counts=options.estimated_counts))
        samples = raw.cells.reset_index(drop=True).rename(index=str)
        samples[_SAMPLE] = samples.index

        def present(name: str | None) -> str | None:
            return name and header(samples, (fold(name),))

        design = Options(
            condition=options.condition,
            reference=options.reference,
            contrast=options.contrast,
            interaction=options.interaction,
            formula=options.formula,
            hypothesis=options.hypothesis,
            one_vs_rest=options.one_vs_rest,
            donor=present(options.donor) or _SAMPLE,
            batch=present(options.batch),
            covariate=tuple(filter(None, map(present, options.covariate))),
            estimated_counts=options.estimated_counts,
            donors_within=present(options.donor) and present(options.donors_within),
            skip_check=options.skip_check,
            min_counts=0,
            min_cells=1,
        )
        genes = raw.genes.set_index("gene").rename_axis(None)
        study, comparisons = prepare(AnnData(in_memory(raw.counts), samples, genes), design)
    except InputError as error:
        raise InputError(f"In --bulk: {error}") from error
    results = run_study(
        study, comparisons, catalog.select(_WORKFLOWS), Settings(min_log2fc=options.min_log2fc)
    )
    table = results.table.dropna(subset="log10_pvalue")
    if table.empty:
        raise InputError(f"No test could be run on --bulk: {results.outcomes[0][0].reason}.")
    names = table["workflow"].str.replace("Pseudobulk", "Bulk").str.removesuffix("_Cov")
    return table.assign(workflow=names)[["contrast", "workflow", "gene", "symbol", "effect", "log10_pvalue"]]


def bulk_calls(
    genes: pd.DataFrame, bulk: pd.DataFrame | None, contrast: str
) -> tuple[dict[str, Calls], Flags]:
    """Each bulk result on the genes that it shares with the study, and which of the study's those are."""
    if bulk is None:
        return {}, np.zeros(len(genes), bool)
    bulk = bulk[bulk["contrast"].isin(["", contrast]) & bulk["log10_pvalue"].notna()]
    bulk = bulk.assign(name=matching_names(bulk, [*genes["gene"], *genes["symbol"]]))
    names = matching_names(genes, bulk["name"])
    shared = names.isin(bulk["name"])
    calls = {}
    for workflow, rows in bulk.groupby("workflow") if shared.any() else ():
        # q-values are those of the whole bulk study. Of a gene's several probes, the strongest stands for it.
        rows = rows.sort_values("log10_pvalue", kind="stable")
        whole = Calls.of(rows["effect"].to_numpy(float), rows["log10_pvalue"].to_numpy(float))
        numbers = pd.DataFrame(
            np.column_stack([whole.effect, whole.log10_pvalue, whole.qvalue]), rows["name"]
        )
        calls[workflow] = Calls.of(*numbers.groupby(level=0).first().reindex(names[shared]).to_numpy().T)
    return calls, shared


def agreement(ours: Calls, bulk: Calls) -> dict[str, float]:
    """On the genes that both have."""
    both = ours.called & bulk.called
    same = np.sign(ours.effect) == np.sign(bulk.effect)
    ranks = pd.DataFrame([np.sign(one.effect) * -one.log10_pvalue for one in (ours, bulk)]).T
    return {
        "shared_genes": len(same),
        "spearman": ranks.corr("spearman").iloc[0, 1],
        "called": int(ours.called.sum()),
        "called_in_bulk": int(bulk.called.sum()),
        "called_by_both": int(both.sum()),
        "same_direction": int((both & same).sum()),
    }
