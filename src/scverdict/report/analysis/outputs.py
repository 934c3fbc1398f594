"""What `analyze` writes, held in memory: the same whether a run has just made it or a folder gave it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from natsort import natsorted

from scverdict.arrays import Floats, Ints
from scverdict.stats.fdr import ALPHA

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Compared:
    """One cell type and contrast."""

    cell_type: str
    contrast: str
    #: As menus and titles give it.
    name: str
    #: Of the design, such as "paired".
    kind: str
    description: str
    #: The annotations that the contrast is about. Its figures take them as the condition.
    columns: tuple[str, ...]
    #: The conditions to show, any reference first; None where the condition is a number.
    levels: tuple[str, ...] | None
    #: Whether the contrast is simply the second of two `levels` against the first.
    two_sided: bool
    #: A joint test has no effect, and so no direction.
    joint: bool

    def direction(self, word: str) -> str:
        """ "higher" or "lower", and where."""
        if self.levels is None and len(self.columns) == 1:
            return f"{word} per unit of {self.columns[0]}"
        return f"{word} in {self.levels[1]}" if self.levels and self.two_sided else word


def with_results(genes: pd.DataFrame) -> pd.DataFrame:
    return genes[genes["pvalue"].notna() | genes["edger_qvalue"].notna()]


@dataclass(frozen=True)
class Outputs:
    #: run.json.
    record: dict[str, Any]
    #: By the name of the file without its folder and ending: genes, verdict, status, gene_sets and so on.
    #: Of the genes, only the rows `with_results`.
    tables: Mapping[str, pd.DataFrame]
    #: The sums of each cell type and sample.
    sums: "AnnData"
    #: All of a comparison's rows of genes.tsv.
    all_genes: Callable[[Compared], pd.DataFrame]

    @property
    def chosen(self) -> str:
        return str(self.record["chosen"])

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.record["parameters"])

    @property
    def fdr(self) -> float:
        return float(self.options.get("fdr", ALPHA))

    @property
    def condition_name(self) -> str:
        return str(self.record.get("condition") or self.options["condition"])

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Indexed by the rows of `sums`. Labelled conditions are categories, with the references first."""
        samples = self.sums.obs.reset_index(drop=True)
        samples = samples[["cell_type", "sample", "donor", "batch", "cells", "used"]]
        condition = self._annotation(self.condition_name)
        return samples.astype({"cell_type": str, "sample": str, "donor": str}).assign(condition=condition)

    def _annotation(self, name: str) -> pd.Series | None:
        """A number, or categories with the references first. None if it varies within samples."""
        renamed = json.loads(self.sums.uns.get("scverdict_samples", "{}")).get("renamed", {})
        stored = {given: column for column, given in renamed.items()} | {self.condition_name: "condition"}
        names = stored.get(name, name), f"covariate_{name}".replace("/", "_")
        values = next(
            (self.sums.obs[one].reset_index(drop=True) for one in names if one in self.sums.obs), None
        )
        if values is None or values.dtype.kind in "iuf":
            return values
        contrasts = [design["contrast"] for design in self.record["designs"]]
        levels = natsorted(values.astype(str).unique())
        levels.sort(
            key=lambda level: not any(re.search(f" vs {re.escape(level)}($|: )", one) for one in contrasts)
        )
        return values.astype(str).astype(pd.CategoricalDtype(levels))

    @cached_property
    def _conditions(self) -> dict[tuple[str, ...], pd.DataFrame]:
        return {}

    def conditions(self, columns: tuple[str, ...]) -> pd.DataFrame:
        """Per sample, `group`: its labels in these columns; `condition`: its first number, or else those."""
        if columns not in self._conditions:
            found = [values for name in columns if (values := self._annotation(name)) is not None]
            found = found or [self.samples["condition"]]
            numbers = [values for values in found if values.dtype != "category"]
            group = pd.Categorical(["samples"] * len(self.samples))
            if labels := [values for values in reversed(found) if values.dtype == "category"]:
                codes, combinations = pd.MultiIndex.from_arrays([one.cat.codes for one in labels]).factorize(
                    sort=True
                )
                names = [
                    ": ".join(one.cat.categories[code] for one, code in zip(labels, row, strict=True))
                    for row in combinations
                ]
                group = pd.Categorical(np.array(names)[codes], list(dict.fromkeys(names)))
            self._conditions[columns] = pd.DataFrame(
                {"group": group, "condition": numbers[0] if numbers else group}
            )
        return self._conditions[columns]

    @cached_property
    def comparisons(self) -> list[Compared]:
        return list(map(self._compared, self.record["designs"]))

    def _compared(self, design: dict[str, Any]) -> Compared:
        cell_type, contrast, joint = design["cell_type"], design["contrast"], design.get("joint", False)
        columns = tuple(
            design.get("columns") or filter(None, [self.condition_name, self.options["interaction"]])
        )
        condition = self.conditions(columns)["condition"]
        levels = tuple(condition.cat.categories) if condition.dtype == "category" else None
        if levels and columns == (self.condition_name,):
            levels = tuple(design.get("levels") or levels)
        pairs = (
            (base, target) for base in levels or () if contrast.endswith(base) for target in levels or ()
        )
        pair = next((pair for pair in pairs if contrast == f"{pair[1]} vs {pair[0]}"), None)
        if columns == (self.condition_name,) and len(design.get("levels") or ()) == 2 and not joint:
            pair = tuple(design["levels"])
        name = contrast if cell_type == "all" else f"{cell_type}: {contrast}"
        about = design["kind"], design["description"], columns
        return Compared(cell_type, contrast, name, *about, pair or levels, pair is not None, joint)

    @cached_property
    def _positions(self) -> dict[str, dict[tuple[str, ...], Ints]]:
        return {}

    def rows(self, name: str, compared: Compared) -> pd.DataFrame:
        """A table's rows for this cell type and contrast; empty if there is no such table."""
        if (table := self.tables.get(name)) is None:
            return pd.DataFrame()
        keys = [key for key in ("cell_type", "contrast") if key in table]
        if name not in self._positions:
            groups = table.groupby(keys, sort=False, observed=True).indices.items()
            self._positions[name] = {key if len(keys) > 1 else (key,): rows for key, rows in groups}
        return table.take(self._positions[name].get(tuple(getattr(compared, key) for key in keys), []))

    def used_samples(self, cell_type: str) -> pd.DataFrame:
        return self.samples[self.samples["used"] & (self.samples["cell_type"] == cell_type)]

    def compared_samples(self, compared: Compared) -> pd.DataFrame:
        """Those of its cell type and levels, with its own `conditions`."""
        samples = self.samples.assign(**self.conditions(compared.columns)).loc[
            self.used_samples(compared.cell_type).index
        ]
        return samples[samples["condition"].isin(compared.levels)] if compared.levels else samples

    def expression(self, samples: pd.DataFrame, genes: Ints) -> Floats:
        """log2(1 + counts per million) of these rows of `self.samples` × these columns of `sums`."""
        sums = self.sums.X[samples.index.to_numpy()].astype(np.float32)
        totals = np.maximum(np.asarray(sums.sum(axis=1)).reshape(-1, 1), 1)
        return np.asarray(np.log2(1 + sums[:, genes].toarray() * (1e6 / totals)))
