"""The report of `analyze`: the verdict and the genes first, then the evidence."""

from collections.abc import Callable, Iterator
from html import escape

import pandas as pd

from scverdict.report import audition as audition_figures
from scverdict.report import genes as gene_figures
from scverdict.report import study as study_figures
from scverdict.report.blocks import Block, Figure, Row, Section, Table, Tabs, Text
from scverdict.report.methods import citations, methods_paragraph
from scverdict.report.outside import outside_blocks
from scverdict.report.page import render
from scverdict.report.tables import notes_section
from scverdict.run.progress import note_line
from scverdict.verdict.findings import Findings

#: Shared among the comparisons, to keep the file small enough to send.
_GENE_ROWS = 45_000
_LEAST_GENE_ROWS = 50
#: How many genes of a comparison, and how many warnings, stand beside the verdict.
_NAMED_GENES, _SHOWN_WARNINGS = 3, 4
_SUMMARY = {
    "cell_type": "Cell type",
    "contrast": "Contrast",
    "verdict": "Verdict",
    "tested": "Genes tested",
    "up": "Higher",
    "down": "Lower",
    "detectable_log2fc": "Detectable log2 FC",
}
_HOW = (
    "Each workflow was tried on versions of these data in which the truth is known: the real effects were "
    "taken out, the labels shuffled or the differences between samples drawn afresh, and known changes "
    "planted."
)
_CANNOT_SHOW = (
    "A pass shows that the workflow keeps false genes rare on data like these. It cannot show wrong cell "
    "type labels, or a confounder that nobody recorded, such as all treated samples being handled on one day."
)


def analysis_page(findings: Findings, versions: dict[str, str]) -> str:
    options = findings.options
    paragraph = methods_paragraph(findings, versions)
    has_outside = options.known_genes or options.gene_sets or options.bulk
    sections = [
        Section("Verdict", _verdict(findings)),
        Section("Genes", [_per_comparison(findings, _genes)]),
        Section("Audition", [Text(_HOW), _per_comparison(findings, _audition)]),
        Section("Study", [_per_comparison(findings, _samples), *_whole_study(findings)]),
        Section("Outside knowledge", [_per_comparison(findings, _outside)] if has_outside else []),
        notes_section(findings.notes),
        Section("Methods", [Text(paragraph), Text(citations(findings), "aside")]),
    ]
    used = findings.study.samples[findings.study.samples["used"]]
    size = f"{used['cells'].sum():,} cells in {used['sample'].nunique():,} samples"
    subtitle = f"scverdict {versions['scverdict']} · {size}"
    return render(f"Differential expression by {options.condition}", subtitle, sections)


def comparison_figures(findings: Findings, index: int) -> Iterator[Figure]:
    for part in (_genes, _audition, _samples, _outside):
        for block in part(findings, index):
            yield from (
                one
                for one in (block.blocks if isinstance(block, Row) else [block])
                if isinstance(one, Figure)
            )


def notebook_summary(findings: Findings) -> str:
    table = _summary_table(findings).to_html(index=False, float_format="{:.2g}".format, na_rep="")
    return (
        f"<p><b>{escape(findings.headline)}</b></p>{table}"
        "<p>Tables: <code>.genes</code>, <code>.verdict</code>, <code>.results</code>. Figures: "
        "<code>.plots(cell_type)</code>. Files and report: <code>.save(folder)</code>.</p>"
    )


def _per_comparison(findings: Findings, part: Callable[[Findings, int], list[Block]]) -> Tabs:
    """Opened at the comparison with the most called genes."""
    outlines = enumerate(findings.study.outlines)
    panels = {f"{one.cell_type}: {one.contrast}": part(findings, index) for index, one in outlines}
    return Tabs("Comparison", panels, int((findings.summary["up"] + findings.summary["down"]).argmax()))


def _summary_table(findings: Findings) -> pd.DataFrame:
    summary = findings.summary
    table = summary[list(_SUMMARY)].rename(columns=_SUMMARY)
    strongest = [genes["symbol"][genes["called"]].head(_NAMED_GENES) for genes in findings.gene_blocks]
    if any(map(len, strongest)):
        table["Strongest genes"] = list(map(", ".join, strongest))
    if (doubted := summary["verdict"] != "pass").any():
        table["Why"] = summary["reason"].where(doubted, "")
    return table


def _verdict(findings: Findings) -> list[Block]:
    verdicts = set(findings.summary["verdict"])
    headline = Text(
        findings.headline,
        "bad" if "fail" in verdicts else "caution" if "undetermined" in verdicts else "good",
    )
    caption = "Detectable is the smallest change in a typical gene that this study would find 4 times in 5."
    table = Table(_summary_table(findings), caption, page=25)
    return [headline, table, *_alerts(findings), Text(_CANNOT_SHOW, "aside")]


def _alerts(findings: Findings) -> Iterator[Text]:
    """The notes that bear on the reported genes."""
    if findings.failed:
        yield Text("Part of the run failed. See the notes.", "bad")
    own = [note for note in findings.notes if not note.workflow or note.workflow == findings.chosen]
    # Those on the whole study, such as swapped samples, go before those on one cell type.
    own.sort(key=lambda note: bool(note.cell_type))
    lines = [note_line(note) for note in own if note.kind in ("skipped", "warning")]
    if len(lines) > _SHOWN_WARNINGS:
        lines[_SHOWN_WARNINGS:] = [f"The notes have {len(lines) - _SHOWN_WARNINGS} more."]
    if lines:
        yield Text("\n".join(lines), "caution")


def _genes(findings: Findings, index: int) -> list[Block]:
    genes, outline = findings.gene_blocks[index], findings.study.outlines[index]
    meaning = Text(findings.summary["meaning"][index])
    if genes["pvalue"].isna().all():
        return [meaning]
    rows = max(_GENE_ROWS // len(findings.gene_blocks), _LEAST_GENE_ROWS)
    figures = [
        gene_figures.volcano(genes, outline.design),
        gene_figures.by_donor(genes, findings.study, outline),
    ]
    return [meaning, Row(figures), gene_figures.gene_table(genes, outline.design, rows)]


def _audition(findings: Findings, index: int) -> list[Block]:
    audition, outcomes = findings.auditions[index], findings.fits.outcomes[index]
    rows = slice(index * len(outcomes), (index + 1) * len(outcomes))
    board, status = findings.verdict[rows], findings.fits.status[rows]
    blocks: list[Block] = [audition_figures.leaderboard_table(board, status["up"] + status["down"])]
    if audition and board["trials"].any():
        blocks.append(Row([audition_figures.false_share(board), audition_figures.null_pvalues(audition)]))
    if sum(outcome.status == "ok" for outcome in outcomes) > 1:
        blocks.append(audition_figures.agreement(outcomes))
    if corrected := [outcome.workflow.name for outcome in outcomes if outcome.workflow.correction]:
        blocks.append(
            Text(f"These test batch-corrected values, not counts: {', '.join(corrected)}.", "aside")
        )
    return blocks


def _samples(findings: Findings, index: int) -> list[Block]:
    outline = findings.study.outlines[index]
    samples = findings.study.with_ordered_conditions(findings.checks.positions[index])
    figures = [study_figures.cells_per_sample(samples), study_figures.sample_pca(samples)]
    blocks: list[Block] = [Text(outline.design.description), Row(figures)]
    ties = findings.checks.ties
    ties = ties[(ties["cell_type"] == outline.cell_type) & (ties["contrast"] == outline.contrast)]
    tied = Table(
        ties[["variable", "explained", "pvalue"]].set_axis(
            ["Variable", "R² with the condition", "p"], axis=1
        ),
        "What is tied to the condition, across samples. Near 1, the two effects are hard to tell apart.",
    )
    if (audition := findings.auditions[index]) is None:
        return [*blocks, tied]
    profile = audition.profile
    unit = "batch" if samples["batch"].nunique() > 1 else "donor"
    columns = [unit, "condition"] if samples[unit].any() else ["condition"]
    advice = (
        f"The mean nonzero count is {profile.depth:.3g}, and {profile.zero_rate:.0%} of the counts are "
        f"zero. For such data Nguyen 2023 advises {profile.advice}. Its simulations have no differences "
        "between donors, so go by the audition."
    )
    advised = profile.advice.split(", ")
    if failed := [name for name in advised if name in audition.cards and audition.verdict(name) == "fail"]:
        advice += f" Here {' and '.join(failed)} failed it."
    return [
        *blocks,
        Row([study_figures.embedding(profile, samples, column) for column in columns]),
        Row([study_figures.variance_shares(profile, unit), tied]),
        Text(advice, "aside"),
    ]


def _whole_study(findings: Findings) -> list[Block]:
    checks, figures = findings.checks, []
    if checks.proportions["cell_type"].nunique() > 1:
        figures.append(study_figures.proportions(findings.study.with_ordered_conditions(checks.proportions)))
    if len(checks.sex):
        figures.append(study_figures.sex(checks.sex))
    return [Text("All cell types", "heading"), Row(figures)] if figures else []


def _outside(findings: Findings, index: int) -> list[Block]:
    outline = findings.study.outlines[index]
    labels = {"cell_type": outline.cell_type, "contrast": outline.contrast}
    own = {
        name: table[(table[list(labels)] == pd.Series(labels)).all(axis=1)].drop(columns=list(labels))
        for name, table in findings.evaluation.items()
    }
    return list(outside_blocks({name: table for name, table in own.items() if len(table)}))
