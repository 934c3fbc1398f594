"""The report of `analyze`: the answer and the genes first, then the evidence."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from scverdict.report.analysis import answer, audition, cell_types, genes, outside, pathways, study, variance
from scverdict.report.analysis.meanings import verdict_meanings
from scverdict.report.analysis.methods import citations, methods_paragraph
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.analysis.store import explorer
from scverdict.report.blocks import Block, Figure, Link, Row, Section, Table, Tabs, Text
from scverdict.report.page import render
from scverdict.report.tables import Glossary, notes_section, output_table
from scverdict.report.words import counted, fold
from scverdict.run.progress import note_line
from scverdict.study.study import Note

_SHOWN_WARNINGS = 4
_SUMMARY: Glossary = {
    "tested": ("Genes tested", ""),
    "called": ("Called", "Genes that count as changed. About {fdr:g}% of them are expected to be false."),
    "up": ("Higher", "Called genes that are higher in the first side of the contrast."),
    "down": ("Lower", ""),
    "strongest": ("First genes", ""),
    "detectable": ("Detectable", "The smallest change in a typical gene that this study finds 4 times in 5."),
}
_CANNOT_SHOW = (
    "No check here can see wrong cell type labels, or a confounder that nobody recorded, such as all treated "
    "samples being handled on one day."
)


def analysis_page(outputs: Outputs, summary: pd.DataFrame) -> str:
    opened = int(summary["called"].argmax())

    def per_comparison(*parts: Callable[[Outputs, Compared], Iterable[Block]]) -> list[Block]:
        panels = {
            one.name: [block for part in parts for block in part(outputs, one)] for one in outputs.comparisons
        }
        return [Tabs("Comparison", panels, opened)] if any(panels.values()) else []

    meanings = {
        one.name: [Text(text)] for one, text in zip(outputs.comparisons, summary["meaning"], strict=True)
    }
    sections = [
        Section("Answer", list(_answer(outputs, summary))),
        Section("Genes", [Tabs("Comparison", meanings, opened), explorer(outputs, opened)]),
        Section("Pathways", per_comparison(pathways.blocks) if "gene_sets" in outputs.tables else []),
        Section("Cell types", list(cell_types.blocks(outputs))),
        Section("Audition", [*audition.introduction(outputs), *per_comparison(audition.blocks)]),
        Section("Study", [*per_comparison(study.blocks, variance.blocks), *study.whole_study(outputs)]),
        Section("Outside knowledge", per_comparison(outside.blocks)),
        notes_section(outputs.record["notes"]),
        Section("Methods", [Text(methods_paragraph(outputs)), Text(citations(outputs), "aside")]),
    ]
    return render(_title(outputs), _subtitle(outputs), sections)


def comparison_figures(outputs: Outputs, compared: Compared) -> Iterator[Figure]:
    """Those of the page, for a notebook."""
    if outputs.rows("genes", compared)["pvalue"].count():
        yield from (
            genes.volcano(outputs.rows("genes", compared), compared),
            genes.top_genes(outputs, compared),
        )
    for part in (pathways, audition, study, variance, outside):
        yield from _figures(part.blocks(outputs, compared))


def contrast_figures(outputs: Outputs, contrast: str) -> Iterator[Figure]:
    """Those that span the cell types."""
    for tabs in cell_types.blocks(outputs):
        yield from _figures(tabs.panels[contrast])


def _figures(blocks: Iterable[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Row):
            yield from _figures(block.blocks)
        elif isinstance(block, Figure):
            yield block


def _title(outputs: Outputs) -> str:
    contrasts = {compared.contrast for compared in outputs.comparisons}
    return f"Differential expression: {contrasts.pop() if len(contrasts) == 1 else outputs.condition_name}"


def _subtitle(outputs: Outputs) -> str:
    used = outputs.samples[outputs.samples["used"]]
    sizes = {
        "cell": int(used["cells"].sum()) if used["cells"].max() > 1 else 0,
        "sample": used["sample"].nunique(),
        "donor": used.loc[used["donor"] != "", "donor"].nunique(),
    }
    counts = ", ".join(counted(number, noun) for noun, number in sizes.items() if number)
    return f"{counts} · scverdict {outputs.record['versions']['scverdict']}"


def _answer(outputs: Outputs, summary: pd.DataFrame) -> Iterator[Block]:
    strongest = outputs.comparisons[int(summary["called"].argmax())]
    further = [*pathways.strongest_in_words(outputs, strongest), *cell_types.shifts_in_words(outputs)]
    yield Text(" ".join([*answer.what_changed(outputs, summary), *further]), "lead")
    yield from answer.trust(outputs, summary)
    if steps := list(answer.next_steps(outputs, summary)):
        yield Text(" ".join(steps))
    yield from _alerts(outputs)
    yield _overview(outputs, summary)


def _overview(outputs: Outputs, summary: pd.DataFrame) -> Table:
    names = [Link(one.name, {"comparison": one.name, "at": "genes"}) for one in outputs.comparisons]
    detectable = [
        "" if pd.isna(size) else fold(round(2**size, 1))
        for size in summary["detectable_log2fc"].clip(upper=20)
    ]
    table = summary.assign(comparison=names, detectable=detectable)[["comparison", "verdict", *_SUMMARY]]
    joint = [one.joint for one in outputs.comparisons]
    table[["up", "down"]] = table[["up", "down"]].astype("Int64").mask(pd.Series(joint), axis=0)
    if summary.loc[summary["verdict"] != "pass", "reason"].nunique() > 1:
        table["why"] = summary["reason"].where(summary["verdict"] != "pass", "")
    glossary = {
        name: (heading, text.format(fdr=100 * outputs.fdr)) for name, (heading, text) in _SUMMARY.items()
    }
    terms = {
        name: text
        for name, text in verdict_meanings(summary["verdict"]).items()
        if name in set(summary["verdict"])
    }
    return output_table(table, glossary, _CANNOT_SHOW, 25, terms)


def _alerts(outputs: Outputs) -> Iterator[Text]:
    """The notes that bear on the reported genes."""
    notes = [Note(**note) for note in outputs.record["notes"]]
    if any(note.kind == "failed" for note in notes):
        yield Text("Part of the run failed. See the notes.", "bad")
    own = [note for note in notes if note.workflow in ("", outputs.chosen)]
    # Those on the whole study, such as swapped samples, go before those on one cell type.
    own.sort(key=lambda note: (bool(note.cell_type), note.kind == "skipped"))
    lines = [note_line(note) for note in own if note.kind in ("skipped", "warning")]
    if len(lines) > _SHOWN_WARNINGS:
        lines[_SHOWN_WARNINGS:] = [f"The notes have {len(lines) - _SHOWN_WARNINGS} more."]
    if lines:
        yield Text("\n".join(lines), "caution")
