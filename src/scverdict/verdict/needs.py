"""The tables of `power`: the share of genes that a study would find, and the donors that it would take."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from scverdict.core.design import NEITHER
from scverdict.mixed import fit
from scverdict.run.outcome import Outcome, Settings
from scverdict.study.study import Outline, Study
from scverdict.verdict.power import Pilot

DONORS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 40, 50, 75, 100)
CELLS = (25, 50, 100, 200, 500, 1000)
LOG2FC = (0.25, 0.5, float(np.log2(1.5)), 0.75, 1.0, 1.5, 2.0)
FOLD_CHANGES = (1.25, 1.5, 2.0, 3.0, 4.0)
#: More cells help if so many times as many leave at most this share of the donors.
_MORE_CELLS, _FEWER_DONORS = 4, 0.8


class Needs:
    """Of one comparison of two groups. `cells` are per sample, and NaN where the pilot's are not known."""

    def __init__(self, study: Study, outline: Outline, mixed: Outcome, settings: Settings) -> None:
        assert mixed.effect is not None and outline.side is not None
        pilot = Pilot(
            mixed.fit or fit(study.summary(outline.rows), outline.design),
            outline.hypothesis,
            outline.side,
            mixed.effect,
        )
        self._plan, self._test = cache(pilot.plan), (settings.fdr, settings.min_log2fc)
        design = "paired" if pilot.paired else "nested"
        self._labels = {"cell_type": outline.cell_type, "contrast": outline.contrast, "design": design}
        cells = outline.design.samples["cells"].to_numpy()[outline.side != NEITHER]
        self._cells = round(cells.mean()) if cells.max() > 1 else np.nan

    def _sizes(self, others: Sequence[int]) -> list[tuple[float, float]]:
        """Cells per sample, the pilot's own among them, and their ratio to those."""
        if np.isnan(self._cells):
            return [(np.nan, 1.0)]
        return [(cells, cells / self._cells) for cells in sorted({*others, self._cells})]

    def power(self, log2fcs: Sequence[float]) -> pd.DataFrame:
        rows = []
        for donors, (cells, ratio), log2fc in product(DONORS, self._sizes(CELLS), log2fcs):
            every, expressed = self._plan(log2fc, ratio).power(donors, *self._test).round(4)
            rows.append(
                self._labels
                | {"donors": donors, "cells": cells, "log2fc": round(log2fc, 4), "power": every}
                | {
                    "pilot_cells": ratio == 1,
                    "fold_change": round(2**log2fc, 4),
                    "power_expressed": expressed,
                }
            )
        table, powers = pd.DataFrame(rows), ["power", "power_expressed"]
        # The approximate degrees of freedom can make a power near 0 dip as cells or donors are added.
        for fixed in ("donors", "cells"):
            table[powers] = table.groupby([fixed, "log2fc"], dropna=False)[powers].cummax()
        return table

    def donors(self, fold_changes: Sequence[float], other_cells: Sequence[int] = CELLS) -> pd.DataFrame:
        rows = []
        for fold, (cells, ratio) in product(fold_changes, self._sizes(other_cells)):
            own, larger = (self._plan(float(np.log2(fold)), ratio * times) for times in (1, _MORE_CELLS))
            needed, with_more = (plan.donors_needed(*self._test) for plan in (own, larger))
            rows.append(
                self._labels
                | {"fold_change": fold, "cells": cells, "pilot_cells": ratio == 1, "donors": needed}
                | {"donors_all_genes": own.donors_needed(*self._test, expressed=False)}
                | {"more_cells_help": with_more <= _FEWER_DONORS * np.nan_to_num(needed, nan=np.inf)}
            )
        return pd.DataFrame(rows)
