"""The first screen says what to do next."""

import html
import re

from support.studies import PAIRED, make_study, nested

import scverdict
from scverdict.report.analysis.page import analysis_page


def first_screen(study, **options):
    analysis = scverdict.analyze(study, **PAIRED, **options)
    page = analysis_page(analysis.outputs, analysis.summary)
    return html.unescape(page.split('<section id="answer">')[1].split("</section>")[0])


def test_too_few_donors_are_told_how_many_it_would_take():
    text = first_screen(make_study(nested(2), genes=150, changed=0, sample_sd=0.2), workflow="Mixed")
    assert "No gene was shown to differ between stim and ctrl" in text
    assert re.search(r"a verdict needs \d+ unpaired donors", text)
    assert re.search(r"With 40 cells per sample, .* takes \d+ donors per group for a 2-fold change", text)


def test_a_test_that_fails_points_to_one_that_passed():
    study = make_study(nested(5), genes=300, sample_sd=0.3)
    text = first_screen(study, use="Raw_Wilcox", workflow="Raw_Wilcox")
    assert "failed its audition, so no gene is called" in text
    assert re.search(r"run again with --use (Mixed|Pseudobulk_edgeR_Cov)\.", text)
