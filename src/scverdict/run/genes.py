"""genes.tsv: the chosen workflow's genes, with what a reader needs to weigh each one."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats
from scverdict.catalog import DEFAULT, FAMILIAR
from scverdict.core.fixed_design import REFERENCE, TARGET
from scverdict.de.estimates import Estimates, t_interval
from scverdict.run.outcome import Outcome
from scverdict.run.results import Results, qvalues
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.study.study import Outline, Study, pool

WITHHELD = "not called: the workflow failed the audition here"


def genes_table(results: Results, chosen: str, withheld: Collection[int] = ()) -> pd.DataFrame:
    """In the input's gene order within each comparison. Comparisons at the `withheld` positions call none."""
    blocks = [
        _comparison(results, outline, {one.workflow.name: one for one in outcomes}, chosen, index in withheld)
        for index, (outline, outcomes) in enumerate(
            zip(results.study.outlines, results.outcomes, strict=True)
        )
    ]
    table = pd.concat(blocks, ignore_index=True)
    table["qvalue_all_cell_types"] = (
        table["pvalue"]
        .where(table["status"] == "ok")
        .groupby(table["contrast"])
        .transform(lambda pvalues: benjamini_hochberg(pvalues.to_numpy()))
    )
    return table


def _comparison(
    results: Results, outline: Outline, outcomes: dict[str, Outcome], chosen: str, withheld: bool
) -> pd.DataFrame:
    table = results.gene_table(outline, outcomes[chosen])
    if withheld:
        table["qvalue"] = np.nan
        table.loc[table["status"] == "ok", "status"] = WITHHELD

    everywhere = np.arange(len(table))
    own, default, familiar = (
        outcomes[name].on_genes(everywhere).estimates for name in (chosen, DEFAULT, FAMILIAR)
    )

    def spread(values: Floats | None) -> Floats | float:
        return np.nan if values is None else values

    log2fc, low, high = _fold_change(own, default)
    expression = _expression(results.study, outline)
    one_sided = (expression["detected_reference"] == 0) != (expression["detected_target"] == 0)
    return table.assign(
        log2fc=spread(log2fc),
        log2fc_low=spread(low),
        log2fc_high=spread(high),
        log2fc_shrunken=spread(own.shrunken_effect if own else None),
        qvalue_own=table["qvalue"] if own is None or own.own_qvalue is None or withheld else own.own_qvalue,
        qvalue_all_cell_types=np.nan,
        **expression,
        called=table["qvalue"] < results.settings.fdr,
        flags=np.where(one_sided, "zero in one group", ""),
        edger_log2fc=spread(familiar.effect if familiar else None),
        edger_qvalue=spread(qvalues(familiar) if familiar else None),
    )


def _fold_change(*in_order: Estimates | None) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The first log2 fold change that comes with an uncertainty, and its 95% interval."""
    for estimates in in_order:
        if estimates is None or estimates.effect_scale != "log2fc":
            continue
        interval = estimates.interval
        if interval is None and estimates.standard_error is not None:
            interval = t_interval(estimates.effect, estimates.standard_error)
        if interval is not None:
            return estimates.effect, interval[:, 0], interval[:, 1]
    return None, None, None


def _expression(study: Study, outline: Outline) -> dict[str, Floats]:
    """The mean count per cell, and the share of cells on each side that detect the gene."""
    cells, side = outline.design.samples["cells"].to_numpy(), outline.side
    compared = outline.compared

    def per_cell(table: csr_array | None, members: Flags | None) -> Floats:
        if table is None or members is None:
            return np.full(len(study.genes), np.nan)
        return np.asarray(pool(table, members - 1, outline.rows)[0] / cells[members].sum())

    return {
        "mean_expression": per_cell(study.sums, compared),
        "detected_reference": per_cell(study.detected, None if side is None else side == REFERENCE),
        "detected_target": per_cell(study.detected, None if side is None else side == TARGET),
    }
