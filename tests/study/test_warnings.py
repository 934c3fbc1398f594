"""Choices that are the user's to make, but that they must hear about."""

from support.studies import PAIRED, make_study, paired

import scverdict

STUDY = make_study([sample | {"CellType": kind} for sample in paired() for kind in "BT"], cells=15)


def warnings(**options):
    notes = scverdict.test(STUDY, **PAIRED, **options).attrs["notes"]
    return " ".join(note["message"] for note in notes if note["kind"] == "warning")


def test_pooling_cell_types():
    assert "Add --cell-type 'CellType'" in warnings()
    assert warnings(cell_type="CellType") == warnings(subset="CellType=B") == ""


def test_cells_as_replicates_where_there_are_donors():
    assert "replicates in 'MAST', which" in warnings(cell_type="CellType", workflow=["Mixed", "MAST"])
