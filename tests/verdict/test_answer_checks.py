import numpy as np
import pytest
from support.answers import answered, joined, write_sets
from support.studies import PAIRED, make_study, nested

from scverdict.verdict import answer_checks


def checked(folder, per_side):
    study = joined(**{name: make_study(nested(per_side), 20, 200, seed=k) for k, name in enumerate("abc")})
    sets = write_sets(folder, **{f"s{k}": range(k, k + 10) for k in range(0, 200, 10)})
    return answered(study, check=True, gene_sets=sets, cell_type="cell_type", **PAIRED)


@pytest.mark.parametrize(("per_side", "verdict"), [(6, "pass"), (2, "undetermined")])
def test_sets_and_proportions_are_tried_on_the_studys_own_donors(tmp_path, per_side, verdict):
    tables = checked(tmp_path, per_side).tables
    found = tables["answer_checks"].set_index("question")
    assert found["verdict"].to_dict() == {"proportions": verdict, "gene sets": verdict}
    assert (found["splits"] >= 12).all() == (verdict == "pass")
    assert tables["gene_sets"]["qvalue"].notna().all()


def test_a_test_that_calls_sets_by_chance_fails_and_calls_nothing(tmp_path, monkeypatch):
    sound = answer_checks.test_sets
    monkeypatch.setattr(answer_checks, "test_sets", lambda *given: sound(*given).eval("qvalue = pvalue / 10"))
    answers = checked(tmp_path, 6)
    assert answers.tables["answer_checks"]["verdict"].tolist() == ["pass", "fail"]
    assert np.isnan(answers.tables["gene_sets"][["qvalue", "competitive_qvalue"]]).all(axis=None)
    assert answers.tables["proportions"]["qvalue"].notna().all()
    assert "q-values are left out" in answers.notes[-1].message
