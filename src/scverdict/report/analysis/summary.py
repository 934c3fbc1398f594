"""Each comparison's result, in a row of figures and a few sentences."""

from collections.abc import Iterator

import pandas as pd

from scverdict.catalog import FAMILIAR
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.power import donors_in_words
from scverdict.report.words import counted, fold

_NAMED_GENES = 3


def summary_table(outputs: Outputs) -> pd.DataFrame:
    """One row per comparison: the chosen workflow's verdict and calls, and what they mean."""
    return pd.DataFrame(_row(outputs, compared) for compared in outputs.comparisons)


def _row(outputs: Outputs, compared: Compared) -> dict[str, object]:
    genes, board = outputs.rows("genes", compared), outputs.rows("verdict", compared)
    own, called = board[board["chosen"]].iloc[0], genes[genes["called"]]
    return {
        "cell_type": compared.cell_type,
        "contrast": compared.contrast,
        "verdict": own["verdict"],
        "reason": own["reason"],
        "tested": int(genes["pvalue"].count()),
        "called": len(called),
        "up": int((called["effect"] > 0).sum()),
        "down": int((called["effect"] < 0).sum()),
        "detectable_log2fc": genes["detectable_log2fc"].dropna().median(),
        "strongest": ", ".join(called["symbol"].head(_NAMED_GENES)),
        "meaning": " ".join(_meaning(outputs, compared, genes, own["verdict"])),
    }


def _meaning(outputs: Outputs, compared: Compared, genes: pd.DataFrame, verdict: str) -> Iterator[str]:
    status = outputs.rows("status", compared).set_index("workflow").loc[outputs.chosen]
    if status["status"] != "ok":
        happened = "was skipped" if status["status"] == "skipped" else "failed"
        yield f"There is no result here, as the test {happened}: {status['reason']}."
        return
    if verdict == "fail":
        yield "The test failed its audition here, so no gene is called."
        return
    called, familiar = genes["called"], genes["edger_qvalue"] < outputs.fdr
    if called.any():
        yield f"Of {counted(genes['pvalue'].count(), 'tested gene')}, {called.sum():,} are called."
    else:
        yield "No gene is called, which does not show that none changes."
    if outputs.chosen != FAMILIAR and (called | familiar).any() and genes["edger_qvalue"].count():
        shared = (
            f"; the two lists share {(called & familiar).sum():,}" if called.any() and familiar.any() else ""
        )
        yield f"edgeR calls {familiar.sum():,}{shared}."
    if len(detectable := genes["detectable_log2fc"].dropna()):
        typical, best = (fold(round(2**size, 1)) for size in detectable.clip(upper=20).quantile([0.5, 0.1]))
        yield (
            f"The smallest change that this study would find 4 times in 5 is {typical} for a typical gene, "
            f"and {best} for the best-measured tenth."
        )
    if not called.any() and len(needed := outputs.rows("donors_needed", compared)):
        yield donors_in_words(needed)
