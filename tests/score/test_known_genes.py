"""Lists of known genes, as people keep them."""

import pytest

from scverdict import InputError
from scverdict.score.known_genes import read_known_genes

BODY = "ISG15,0.5\nMX1,1\nOAS1,0.25\n"


@pytest.mark.parametrize(
    "text",
    [
        f"Details,Values\ngene,weight\n{BODY}",
        f"gene,Evidence\ngene,weight\n{BODY}",
        f"gene,weight\n,-\n{BODY}",
        f"gene,weight\n{BODY}Total,1.75\n",
        f"gene,weight\n{BODY}Summe,\n",
    ],
)
def test_headings_units_and_totals_are_no_genes(text, tmp_path):
    (path := tmp_path / "known.csv").write_text(text)
    assert read_known_genes(str(path)).to_dict() == {"ISG15": 0.5, "MX1": 1, "OAS1": 0.25}


def test_a_bad_weight_is_named_by_its_line(tmp_path):
    (path := tmp_path / "known.csv").write_text(f"gene,weight\n{BODY}\nLYZ,high\n")
    with pytest.raises(InputError, match="Line 6 gives 'LYZ' the weight 'high'"):
        read_known_genes(str(path))
