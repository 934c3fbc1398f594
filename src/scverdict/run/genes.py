"""genes.tsv: the chosen workflow's genes, with what a reader needs to weigh each one."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from scverdict.arrays import Floats
from scverdict.catalog import DEFAULT, FAMILIAR
from scverdict.core.fixed_design import REFERENCE, TARGET
from scverdict.de.estimates import Estimates, t_interval
from scverdict.run.execute import Outcome
from scverdict.run.results import Results, qvalues
from scverdict.stats.fdr import ALPHA, benjamini_hochberg
from scverdict.study.study import Outline, Study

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

    def spread(values: Floats | None) -> Floats:
        column = np.full(len(table), np.nan)
        column[outline.gene_rows] = np.nan if values is None else values
        return column

    log2fc, low, high = _fold_change(outcomes[chosen].estimates, outcomes[DEFAULT].estimates)
    familiar = outcomes[FAMILIAR].estimates
    expression = _expression(results.study, outline)
    one_sided = (expression["detected_reference"] == 0) != (expression["detected_target"] == 0)
    return table.assign(
        log2fc=spread(log2fc),
        log2fc_low=spread(low),
        log2fc_high=spread(high),
        qvalue_all_cell_types=np.nan,
        **expression,
        called=table["qvalue"] < ALPHA,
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
    cells, side = outline.design.samples["cells"].to_numpy(), outline.design.side
    sums, detected = outline.gather(study.sums), outline.gather(study.detected)
    if side is None:
        unknown = np.full(sums.shape[1], np.nan)
        return {
            "mean_expression": sums.sum(axis=0) / cells.sum(),
            "detected_reference": unknown,
            "detected_target": unknown,
        }
    reference, target = side == REFERENCE, side == TARGET
    return {
        "mean_expression": sums[reference | target].sum(axis=0) / cells[reference | target].sum(),
        "detected_reference": detected[reference].sum(axis=0) / cells[reference].sum(),
        "detected_target": detected[target].sum(axis=0) / cells[target].sum(),
    }
