import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from scverdict import gene_collections
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.pipeline.validation import describe
from scverdict.run.provenance import input_checksums
from scverdict.score.gene_sets import read_gene_sets

GENES = pd.DataFrame(
    {
        "gene": ["ENSG00000000001.7", "PSMB9-ENSG00000240065", "ENSG00000000003", "g4", "g5"],
        "symbol": ["Ifit1", "PSMB9-ENSG00000240065", "STAT1", "Pisd", "PISD"],
    }
)


def read(folder, name, text):
    (folder / name).write_text(text)
    return read_gene_sets(folder / name)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("IFIT1", 0),
        ("ENSG00000000001", 0),
        ("PSMB9", 1),
        ("ENSG00000240065.3", 1),
        ("ensg00000000003.12", 2),
        ("Stat1", 2),
        ("PISD", 4),
    ],
)
def test_a_member_is_found_however_it_is_spelt(tmp_path, name, row):
    members = read(tmp_path, "sets.gmt", f"one\tabout\t{name}\tNOWHERE\n").match(GENES)
    assert list(members.weights.indices) == [row]
    assert (list(members.unmatched), members.n_names, members.n_unmatched) == ([1], 2, 1)


def test_a_gene_that_a_set_names_twice_counts_once(tmp_path):
    members = read(tmp_path, "sets.gmt", "one\t\tSTAT1\tENSG00000000003\tSTAT1\n").match(GENES)
    assert list(members.weights.data) == [1]


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nIRF9,STAT1,1\nIRF9,IFIT1,-0.5\n",
        '"","tf","target","mor"\n"1","IRF9","STAT1",1\n"2","IRF9","IFIT1",-0.5\n',
        "\ufeffSource;Target;Weight\r\nIRF9;STAT1;1\r\nIRF9;IFIT1;-0,5\r\nIRF9;PISD;0\r\n",
    ],
)
def test_a_table_gives_signed_weights(tmp_path, text):
    members = read(tmp_path, "net.csv", text).match(GENES)
    assert list(members.names) == ["IRF9"]
    assert members.weights.toarray().tolist() == [[-0.5, 0, 1, 0, 0]]


def test_a_weight_that_is_no_number_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match="line 3"):
        read(tmp_path, "net.csv", "source,target,weight\nIRF9,STAT1,1\nIRF9,IFIT1,strong\n")


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Where a stand-in for MSigDB, on this machine, looks for the hallmark sets."""
    path = tmp_path / "site" / gene_collections.COLLECTIONS["hallmark"]
    path.parent.mkdir(parents=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as site:
        monkeypatch.setattr(gene_collections, "_RELEASES", f"http://127.0.0.1:{site.server_port}")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield path
        site.shutdown()


def test_a_collection_is_fetched_once_and_recorded(published):
    published.write_text("HALLMARK_ONE\tabout\tSTAT1\n")
    assert read_gene_sets("Hallmark").lists() == {"HALLMARK_ONE": ["STAT1"]}
    published.unlink()
    assert read_gene_sets("hallmark").lists() == {"HALLMARK_ONE": ["STAT1"]}
    assert input_checksums(None, Options(gene_sets="hallmark"))[0]["file"] == published.name


@pytest.mark.parametrize("answer", [None, "<html>Please log in</html>"])
def test_without_the_collection_the_message_names_its_file(published, answer):
    if answer:
        published.write_text(answer)
    with pytest.raises(InputError, match=f"pass --gene-sets {published.name}"):
        read_gene_sets("hallmark")
    published.write_text("HALLMARK_ONE\tabout\tSTAT1\n")
    assert list(read_gene_sets("hallmark").lists()) == ["HALLMARK_ONE"]


@pytest.mark.parametrize(("given", "staged"), [("hallmark", []), ("sets.gmt", ["sets.gmt"])])
def test_the_pipeline_stages_a_file_and_not_a_collection(given, staged):
    values = {"mode": "analyze", "input": "x.h5ad", "outdir": "out", "condition": "group", "gene_sets": given}
    assert describe(values)["evaluation_files"] == staged
