from scverdict.run.progress import summary_lines
from scverdict.study.study import Note


def test_the_log_adds_up_what_is_dropped_for_one_reason():
    notes = [
        Note("dropped", "5 of 1,205 features are not genes (5 antibodies): 'CD4_ADT'."),
        Note("dropped", "1 of 8 samples have fewer than 10 cells: 'a' (3).", "B"),
        Note("dropped", "700 of 1,200 genes have too few counts.", "B", "x vs y"),
        Note("dropped", "2 of 8 samples have fewer than 10 cells: 'a' (1), 'b' (9).", "T"),
        Note("dropped", "400 of 1,200 genes have too few counts.", "T", "x vs y"),
        Note("warning", "Depth differs.", "T", "x vs y"),
    ]
    assert summary_lines(notes) == [
        "Dropped: 5 of 1,205 features are not genes (5 antibodies): 'CD4_ADT'.",
        "Dropped (2 cell types): In all, 3 of 16 samples have fewer than 10 cells.",
        "Dropped (2 cell types, x vs y): In all, 1,100 of 2,400 genes have too few counts.",
        "Warning (T, x vs y): Depth differs.",
    ]
