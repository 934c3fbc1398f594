"""One small study, and ways to write and read it."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.read import read_counts


@pytest.fixture
def study():
    """12 cells of 4 samples × 8 genes, with labels that a careless reader would change."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(
        {
            "sample": np.repeat(["s1", "s2", "s3", "s4"], 3),
            "donor": np.repeat(["01", "1", "10", "2"], 3),
            "group": np.repeat(["NA", "None"], 6),
        },
        ["".join(rng.choice(list("ACGT"), 12)) + "-1" for _ in range(12)],
    )
    genes = pd.DataFrame(index=["ISG15", "ACTB", "CD3D", "nan", "NA", "MARCH1", "LYZ", "NKG7"])
    return anndata.AnnData(csr_matrix(rng.poisson(2, (12, 8)).astype(np.float32)), cells, genes)


@pytest.fixture
def read():
    return lambda data, **options: read_counts(data, Options.parse(options))


@pytest.fixture
def refusal(read):
    """The message with which the data is refused, which is always one line."""

    def message(data, **options):
        with pytest.raises(InputError) as caught:
            read(data, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message


@pytest.fixture
def write(tmp_path):
    def path_of(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return path_of


@pytest.fixture
def assert_is_study(study):
    def check(found):
        assert list(found.cells.index) == list(study.obs_names)
        assert list(found.genes["symbol"]) == list(study.var_names)
        np.testing.assert_array_equal(found.counts.toarray(), study.X.toarray())

    return check
