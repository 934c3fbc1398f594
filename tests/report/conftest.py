import anndata
import pytest
from support.browsers import started
from support.studies import AWKWARD_GENES, AWKWARD_TYPE, PAIRED, make_study, paired, with_counts

import scverdict


@pytest.fixture(
    scope="session",
    params=[
        pytest.param("chromium", marks=pytest.mark.browser),
        pytest.param("firefox", marks=pytest.mark.firefox),
    ],
)
def running_browser(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as browser:
        yield browser


@pytest.fixture
def browser(running_browser):
    running_browser.errors.clear()
    yield running_browser
    assert running_browser.errors == []


@pytest.fixture(scope="session")
def analysed(tmp_path_factory):
    """The folder of a study in which one type responds, B cells do not, and NK cells have one donor."""

    def silence_last_gene(counts):
        counts[:, -1] = 0

    sizes = {"cells": 20, "genes": 150}
    parts = [
        make_study([s | {"type": "B"} for s in paired(5)], changed=0, seed=1, **sizes),
        make_study([s | {"type": AWKWARD_TYPE} for s in paired(5)], changed=30, **sizes),
        make_study([s | {"type": "NK"} for s in paired(1)], **sizes),
    ]
    study = with_counts(anndata.concat(parts, index_unique="-"), silence_last_gene)
    study.var_names = [*AWKWARD_GENES, *study.var_names[len(AWKWARD_GENES) :]]
    folder = tmp_path_factory.mktemp("analysed")
    sets = tmp_path_factory.mktemp("sets") / "sets.gmt"
    members = {"rising": range(4, 30, 2), **{f"set {k}": range(k, k + 10) for k in range(30, 140, 10)}}
    sets.write_text(
        "".join("\t".join([name, "", *study.var_names[list(own)]]) + "\n" for name, own in members.items())
    )
    scverdict.analyze(study, **PAIRED, cell_type="type", workflow="Raw_Wilcox", gene_sets=sets).save(folder)
    return folder
