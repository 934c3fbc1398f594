"""What `analyze` writes, held in memory: the same whether a run has just made it or a folder gave it."""

from collections.abc import Mapping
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
    #: The conditions to show, any reference first; None where the condition is a number.
    levels: tuple[str, ...] | None
    #: Whether the contrast is simply the second of two `levels` against the first.
    two_sided: bool
    #: A joint test has no effect, and so no direction.
    joint: bool

    def direction(self, word: str) -> str:
        """ "higher" or "lower", and where."""
        if self.levels is None:
            return f"{word} per unit"
        return f"{word} in {self.levels[1]}" if self.two_sided else word


@dataclass(frozen=True)
class Outputs:
    #: run.json.
    record: dict[str, Any]
    #: By the name of the file without its folder and ending: genes, verdict, status, gene_sets and so on.
    tables: Mapping[str, pd.DataFrame]
    #: The sums of each cell type and sample.
    sums: "AnnData"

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
        return str(self.options["condition"] or "condition")

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Indexed by the rows of `sums`. Labelled conditions are categories, with the references first."""
        samples = self.sums.obs.reset_index(drop=True).astype({"cell_type": str, "sample": str, "donor": str})
        condition, within = samples["condition"], f"covariate_{self.options['interaction']}".replace("/", "_")
        if pd.api.types.is_numeric_dtype(condition):
            return samples
        condition = condition.astype(str)
        contrasts = [design["contrast"] for design in self.record["designs"]]
        levels = natsorted(condition.unique())
        levels.sort(key=lambda level: not any(contrast.endswith(f" vs {level}") for contrast in contrasts))
        if within in samples:
            levels = [
                f"{outer}: {level}" for outer in natsorted(samples[within].unique()) for level in levels
            ]
            condition = samples[within].astype(str) + ": " + condition
        return samples.assign(condition=pd.Categorical(condition, levels).remove_unused_categories())

    @cached_property
    def comparisons(self) -> list[Compared]:
        condition = self.samples["condition"]
        levels = None if pd.api.types.is_numeric_dtype(condition) else tuple(condition.cat.categories)
        pairs = {f"{target} vs {base}": (base, target) for base in levels or () for target in levels or ()}
        return [
            Compared(
                one["cell_type"],
                one["contrast"],
                one["contrast"] if one["cell_type"] == "all" else f"{one['cell_type']}: {one['contrast']}",
                one["kind"],
                one["description"],
                pairs.get(one["contrast"], levels),
                one["contrast"] in pairs,
                one.get("joint", False),
            )
            for one in self.record["designs"]
        ]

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

    def expression(self, samples: pd.DataFrame, genes: Ints) -> Floats:
        """log2(1 + counts per million) of these rows of `self.samples` × these columns of `sums`."""
        sums = self.sums.X[samples.index.to_numpy()].astype(np.float32)
        totals = np.maximum(np.asarray(sums.sum(axis=1)).reshape(-1, 1), 1)
        return np.asarray(np.log2(1 + sums[:, genes].toarray() * (1e6 / totals)))
