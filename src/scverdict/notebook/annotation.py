"""Results inside an AnnData, in the places where scanpy and decoupler look."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtri_exp

from scverdict.errors import InputError, listing
from scverdict.report.analysis.outputs import Compared, Outputs

#: scanpy's name for each column.
_FIELDS = {
    "names": "name",
    "scores": "stat",
    "logfoldchanges": "log2fc",
    "pvals": "pvalue",
    "pvals_adj": "qvalue",
}


def annotate(adata: AnnData, outputs: Outputs, comparisons: Sequence[Compared], key: str | None) -> None:
    if not adata.var_names.is_unique:
        raise InputError("The AnnData's gene names repeat. Call its var_names_make_unique() first.")
    # HDF5 reads a slash in a name as a folder, so varm's columns do without. uns keeps the names whole.
    tables = {one.cell_type: _by_name(outputs.all_genes(one), adata.var_names) for one in comparisons}
    for column in ("stat", "log2fc", "qvalue"):
        wide = {name.replace("/", "_"): table.set_index("name")[column] for name, table in tables.items()}
        values = pd.DataFrame(wide).reindex(adata.var_names, fill_value=0 if column == "stat" else np.nan)
        adata.varm[f"{key or 'scverdict'}_{column}"] = values
    first = comparisons[0]
    parameters = {
        "groupby": outputs.options["cell_type"] or outputs.condition_name,
        "reference": first.levels[0] if first.levels and first.two_sided else first.contrast,
        "method": outputs.chosen,
        "use_raw": False,
        "corr_method": "benjamini-hochberg",
        "contrast": first.contrast,
    }
    if list(tables) == ["all"] and first.levels and first.two_sided:
        tables = {first.levels[1]: tables["all"]}
    adata.uns[key or "rank_genes_groups"] = {"params": parameters} | {
        field: pd.DataFrame({name: one[column].array for name, one in tables.items()}).to_records(index=False)
        for field, column in _FIELDS.items()
    }


def _by_name(genes: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """The genes that the AnnData has, by identifier or else by symbol, from the highest `stat` down.

    `stat` is the normal quantile of the p-value, with the effect's sign. A gene that was not tested has 0.
    """
    by = max(("gene", "symbol"), key=lambda column: genes[column].isin(names).sum())
    found = genes[genes[by].isin(names)].drop_duplicates(by)
    if found.empty:
        raise InputError(
            f"The AnnData ({listing(names, 3)}) has none of the genes ({listing(genes['symbol'], 3)})."
        )
    size = -ndtri_exp(found["log10_pvalue"].to_numpy(float) * np.log(10) - np.log(2))
    stat = np.nan_to_num(size * np.sign(found["effect"].fillna(1).to_numpy(float)))
    table = found.assign(name=found[by].astype(object), stat=stat)
    return table.sort_values("stat", ascending=False, kind="stable")
