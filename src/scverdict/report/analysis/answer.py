"""The first screen in plain words: what changed, where, how far to trust it, and what to do next."""

from collections.abc import Iterator

import pandas as pd

from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Text
from scverdict.report.power import donors_in_words
from scverdict.report.words import counted, joined

#: With more contrasts than this, one sentence covers them all.
_SPELLED_OUT = 3
_EXPLORATORY = (
    "Cells stand in for donors here, so the results are exploratory: they describe these samples, and may "
    "not hold in others. To learn more, repeat the experiment in at least 3 donors a side."
)


def headline(outputs: Outputs, summary: pd.DataFrame) -> str:
    return " ".join([*what_changed(outputs, summary), *(text.text for text in trust(outputs, summary))])


def what_changed(outputs: Outputs, summary: pd.DataFrame) -> Iterator[str]:
    contrasts = summary.groupby("contrast", sort=False)
    if len(contrasts) <= _SPELLED_OUT:
        yield from (_one_contrast(outputs, rows) for _, rows in contrasts)
        return
    moved = summary[summary["called"] > 0].sort_values("called", ascending=False, kind="stable")
    if moved.empty:
        yield f"No gene was shown to change in any of the {len(summary)} comparisons."
        return
    most = (f"{outputs.comparisons[row].name} ({count:,})" for row, count in moved["called"].head(3).items())
    yield f"Genes change in {len(moved)} of the {len(summary)} comparisons, most of all in {joined(most)}."


def _one_contrast(outputs: Outputs, rows: pd.DataFrame) -> str:
    rows = rows.sort_values("called", ascending=False, kind="stable")
    first, moved = rows.iloc[0], rows[rows["called"] > 0]
    compared = outputs.comparisons[rows.index[0]]
    verb, rest = _change(compared)
    if moved.empty:
        return f"No gene was shown to {verb} {rest}{' in any cell type' if len(rows) > 1 else ''}."
    genes = outputs.tables["genes"]
    count = genes.loc[genes["called"] & (genes["contrast"] == compared.contrast), "gene"].nunique()
    text = f"{counted(count, 'gene')} {verb}{'s' if count == 1 else ''} {rest}"
    if len(rows) > 1:
        where = joined(f"{row.cell_type} ({row.called:,})" for row in moved.head(3).itertuples())
        types = f"{len(moved)} of the" if len(moved) < len(rows) else "all" if len(rows) > 2 else "the"
        text += f", in {types} {len(rows)} cell types tested: {'most in ' if len(moved) > 3 else ''}{where}"
    elif not compared.joint:
        text += f": {first['up']:,} {compared.direction('higher')}, and {first['down']:,} lower"
    place = f" in {compared.cell_type}" if len(moved) > 1 else ""
    return f"{text}. At the top of the list{place}: {first['strongest']}."


def _change(compared: Compared) -> tuple[str, str]:
    if compared.levels and compared.two_sided:
        return "differ", f"between {compared.levels[1]} and {compared.levels[0]}"
    name = compared.contrast.removeprefix("per unit of ")
    return "change", f"{'with' if compared.joint or not compared.levels else 'in'} {name}"


def trust(outputs: Outputs, summary: pd.DataFrame) -> Iterator[Text]:
    """One statement for each verdict that the chosen workflow got, the gravest first."""
    test = f"The test, named {outputs.chosen},"
    for verdict in ("fail", "undetermined", "pass"):
        if (rows := summary[summary["verdict"] == verdict]).empty:
            continue
        where, reason = _where(outputs, rows, summary), rows["reason"].mode()[0]
        there = " there" if len(rows) < len(summary) else ""
        if verdict == "pass":
            false = outputs.tables["verdict"].query("chosen and verdict == 'pass'")["fdp"]
            shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (false.min(), false.max())))
            yield Text(
                f"{test} passed its audition{where}: on copies of this study in which the truth is known, "
                f"{shares} of the genes that it called were false.",
                "good",
            )
        elif verdict == "fail":
            yield Text(f"{test} failed its audition{where}, so no gene is called{there}. {reason}", "bad")
        else:
            leads = f", so treat the genes{there} as leads to confirm" if rows["called"].any() else ""
            text = f"{test} could not be judged on these data{where}{leads}. {reason}"
            yield Text(text, "caution")
        test = "The test"
    if outputs.record["exploratory"]:
        yield Text(_EXPLORATORY, "caution")


def _where(outputs: Outputs, rows: pd.DataFrame, summary: pd.DataFrame) -> str:
    if len(rows) == len(summary):
        return ""
    if summary["contrast"].nunique() == 1:
        return f" in {joined(rows['cell_type'])}"
    return f" for {joined(outputs.comparisons[row].name for row in rows.index)}"


def next_steps(outputs: Outputs, summary: pd.DataFrame) -> Iterator[str]:
    """Where the study as a whole found nothing, or could not be judged."""
    if (summary["verdict"] == "fail").any():
        passes = (
            (board := outputs.tables["verdict"])["verdict"]
            .eq("pass")
            .groupby(board["workflow"], sort=False)
            .all()
        )
        if passes.any():
            yield f"{passes.idxmax()} passed: run again with --use {passes.idxmax()}."
            return
        yield (
            "Where the test failed, look under Study for an outlying sample, or for a batch or covariate "
            "that is tied to the condition. Leave that sample out, or adjust for that variable, and run "
            "again."
        )
    if summary["called"].any() and (summary["verdict"] == "pass").any():
        return
    if not summary["called"].any():
        yield "That no gene is called does not show that none changes: the study may be too small to tell."
    if (needed := outputs.tables.get("donors_needed")) is not None and len(needed):
        best = needed.sort_values("donors", kind="stable").iloc[0]
        compared = next(
            one
            for one in outputs.comparisons
            if (one.cell_type, one.contrast) == (best["cell_type"], best["contrast"])
        )
        where = f" The prospects are best in {compared.name}." if len(summary) > 1 else ""
        yield f"These data can serve to plan the next study.{where}"
        yield donors_in_words(outputs.rows("donors_needed", compared))
