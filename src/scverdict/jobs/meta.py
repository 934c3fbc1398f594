"""`scverdict meta`: finished runs on several cohorts, combined."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scverdict.arrays import Ints
from scverdict.catalog import DEFAULT
from scverdict.errors import InputError, listing
from scverdict.infer.meta import implied_df, pool_cohorts
from scverdict.notebook.reading import read_record, read_table
from scverdict.report.meta import meta_page
from scverdict.run.provenance import FORMAT_VERSION, file_digest, versions, write_record
from scverdict.run.tables import write_table
from scverdict.score.names import matches
from scverdict.study.read.names import fold
from scverdict.study.study import Note

FILES = ("meta.tsv", "report.html", "run.json")
_RESULTS = "results.tsv.gz"
#: Two runs on the same files are different cohorts only if these options differ.
_CHOOSE_CELLS = ("subset", "exclude")


@dataclass(frozen=True)
class _Cohort:
    name: str
    record: dict[str, Any]
    #: gene, symbol.
    genes: pd.DataFrame
    #: By cell type and contrast: row (of `genes`), effect, standard_error, df.
    comparisons: dict[tuple[str, str], pd.DataFrame]


@dataclass(frozen=True)
class Meta:
    table: pd.DataFrame
    record: dict[str, Any]

    def write(self, folder: Path) -> None:
        write_table(self.table, folder / "meta.tsv")
        (folder / "report.html").write_text(meta_page(self.table, self.record), encoding="utf-8")
        write_record(self.record, folder / "run.json")


def run_meta(folders: Sequence[Path], fdr: float) -> Meta:
    if len(folders) < 2:
        raise InputError("A meta-analysis needs the output folders of two runs or more.")
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else [str(folder) for folder in folders]
    cohorts = [_read(folder, name) for folder, name in zip(folders, names, strict=True)]
    digests = [file_digest(folder / _RESULTS) for folder in folders]
    _check_distinct(cohorts, digests)
    genes, rows = _common_genes(cohorts)
    tables, notes = [], []
    for (cell_type, contrast), parts in _aligned(cohorts).items():
        columns = {
            cohorts[k].name: part.set_index(rows[k][part["row"]]).drop(columns="row")
            for k, part in parts.items()
        }
        side_by_side = pd.concat(columns, axis=1).swaplevel(axis=1)
        side_by_side = side_by_side[side_by_side["effect"].count(axis=1) > 1]
        if side_by_side.empty:
            message = f"No other run than {next(iter(columns))!r} has this comparison, or any of its genes."
            notes.append(Note("skipped", message, cell_type, contrast))
            continue
        pooled = pool_cohorts(
            *(side_by_side[name].to_numpy().T for name in ("effect", "standard_error", "df"))
        )
        pooled.insert(pooled.columns.get_loc("qvalue") + 1, "called", pooled["qvalue"] < fdr)
        table = pd.DataFrame({"cell_type": cell_type, "contrast": contrast}, side_by_side.index).join(
            [genes, pooled.set_axis(side_by_side.index), side_by_side["effect"].add_prefix("log2fc_")]
        )
        tables.append(table.sort_values(["pvalue", "gene"]))
    if not tables:
        raise InputError(f"The runs have no comparison and gene in common. {' '.join(_contents(cohorts))}")
    record = {
        "format_version": FORMAT_VERSION,
        "command": "meta",
        "parameters": {"runs": names, "fdr": fdr},
        "versions": versions(),
        "inputs": [
            {"file": f"{name}/{_RESULTS}", "sha256": one} for name, one in zip(names, digests, strict=True)
        ],
        "notes": [asdict(note) for note in notes],
    }
    return Meta(pd.concat(tables, ignore_index=True), record)


def _read(folder: Path, name: str) -> _Cohort:
    record = read_record(folder)
    if record.get("command") not in ("analyze", "test"):
        raise InputError(f"{folder} holds no run of `analyze` or `test`.")
    table = read_table(folder / _RESULTS)
    genes = table[["gene", "symbol"]].drop_duplicates("gene", ignore_index=True)
    table = table[
        (table["workflow"] == DEFAULT) & (table["standard_error"] > 0) & table["log10_pvalue"].notna()
    ]
    by_donor = {(one["cell_type"], one["contrast"]) for one in record["designs"] if one["kind"] != "cells"}
    least, comparisons = record["parameters"].get("min_log2fc", 0), {}
    for key, own in table.groupby(["cell_type", "contrast"], sort=False):
        if key in by_donor:
            effect, error, log10_pvalue = own[["effect", "standard_error", "log10_pvalue"]].to_numpy().T
            columns = {"row": pd.Index(genes["gene"]).get_indexer(own["gene"]), "effect": effect}
            columns |= {"standard_error": error, "df": implied_df(effect, error, log10_pvalue, least)}
            comparisons[key] = pd.DataFrame(columns)
    if not comparisons:
        raise InputError(
            f"{folder} has no fold change from {DEFAULT} with donors as the replicates. A joint test, "
            "another workflow and a run with --cells-are-replicates cannot be combined."
        )
    return _Cohort(name, record, genes, comparisons)


def _check_distinct(cohorts: list[_Cohort], digests: list[str]) -> None:
    seen: dict[str, int] = {}
    for position, (cohort, digest) in enumerate(zip(cohorts, digests, strict=True)):
        options, keys = cohort.record["parameters"], [digest]
        if inputs := cohort.record["inputs"]:
            keys.append(
                str([[one["sha256"] for one in inputs], *(options.get(name) for name in _CHOOSE_CELLS)])
            )
        for first in (seen.setdefault(key, position) for key in keys):
            if first != position:
                raise InputError(
                    f"{cohorts[first].name!r} and {cohort.name!r} are runs on the same cells, and their "
                    "donors would count twice. Give one run of each cohort."
                )


def _common_genes(cohorts: list[_Cohort]) -> tuple[pd.DataFrame, list[Ints]]:
    """All genes, under the first run's names for them, and each cohort's rows of that table."""
    genes = cohorts[0].genes
    rows: list[Ints] = [np.arange(len(genes))]
    for cohort in cohorts[1:]:
        own = np.full(len(cohort.genes), -1)
        for kind in ("gene", "symbol"):
            names = cohort.genes.loc[own < 0, kind].drop_duplicates(keep=False)
            found = matches(genes, names)
            # A name that could mean several genes is left unmatched.
            found = found[
                ~(found["row"].isin(own) | found.duplicated("row", False) | found.duplicated("name", False))
            ]
            own[names.index[pd.Index(names).get_indexer(found["name"])]] = found["row"]
        new = np.flatnonzero(own < 0)
        own[new] = len(genes) + np.arange(len(new))
        genes, rows = pd.concat([genes, cohort.genes.iloc[new]], ignore_index=True), [*rows, own]
    return genes, rows


def _aligned(cohorts: list[_Cohort]) -> dict[tuple[str, str], dict[int, pd.DataFrame]]:
    """Comparisons are the same whatever their capitals. "B vs A" is turned round to match "A vs B"."""
    found: dict[tuple[str, str], dict[int, pd.DataFrame]] = {}
    known: dict[tuple[str, str], tuple[tuple[str, str], int]] = {}
    for position, cohort in enumerate(cohorts):
        for key, table in cohort.comparisons.items():
            cell_type, contrast = map(fold, key)
            name, sign = known.get((cell_type, contrast), (key, 1))
            if position in found.get(name, ()):  # this run has both
                name, sign = key, 1
            found.setdefault(name, {})[position] = table.assign(effect=sign * table["effect"])
            known[cell_type, contrast] = name, sign
            if len(sides := contrast.split(" vs ")) == 2:
                known.setdefault((cell_type, " vs ".join(sides[::-1])), (name, -sign))
    return found


def _contents(cohorts: list[_Cohort]) -> Iterator[str]:
    for one in cohorts:
        comparisons = listing((": ".join(key) for key in one.comparisons), 3)
        yield f"{one.name} has {comparisons}, and genes such as {listing(one.genes['symbol'], 2)}."
