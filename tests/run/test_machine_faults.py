"""Full disks, unwritable folders, killed runs and our own bugs are not the input's fault."""

import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anndata
import pytest
from support.commands import run_command
from support.studies import PAIRED, make_study, paired

from scverdict.core.kernel import kernel
from scverdict.run.outputs import MANIFEST, output_folder, write_h5ad
from scverdict.study.read import choose


def refuse(*arguments, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("fault", ["no folder", "full"])
def test_a_kernel_runs_where_it_cannot_be_stored(fault, monkeypatch, caplog):
    def double(value):
        return 2 * value

    if fault == "full":
        monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", refuse)
    else:
        monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert kernel(double)(2) == 4
    assert "Set NUMBA_CACHE_DIR" in caplog.text


@pytest.mark.parametrize(("fault", "said"), [(refuse, "No space left"), (None, "The file may be sound")])
def test_a_sound_file_is_not_blamed(fault, said, tmp_path, monkeypatch):
    make_study(paired()).write_h5ad(path := tmp_path / "study.h5ad")
    monkeypatch.setattr(choose, "find_fault", fault)
    result = run_command("check", path, **PAIRED)
    assert result.exit_code == 1 and said in result.output and "damaged" not in result.output


FILLING = """
import resource, sys, anndata, numpy
from pathlib import Path
from scverdict.run.outputs import output_folder, write_h5ad
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    with output_folder(Path(sys.argv[1])) as scratch:
        write_h5ad(anndata.AnnData(numpy.ones((100, 100))), scratch / "a.h5ad")
except OSError as error:
    print(error.strerror)
"""


def test_a_disk_that_fills_under_an_h5ad(tmp_path):
    done = subprocess.run(
        [sys.executable, "-Bc", FILLING, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith(f"Cannot write to {tmp_path}: File too large") and not done.stderr
    assert not list(tmp_path.iterdir())


def test_anndata_reads_what_is_written(tmp_path):
    write_h5ad(study := make_study(paired()), tmp_path / "a.h5ad", compression="gzip")
    found = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert (found.X != study.X).nnz == 0 and found.obs.equals(study.obs)


def test_a_killed_runs_files_go_and_a_living_ones_stay(tmp_path):
    for killed in (".scverdict-partial-a/claim", ".scverdict-partial-b/genes.tsv"):
        (tmp_path / killed).parent.mkdir()
        (tmp_path / killed).touch()
    with output_folder(tmp_path) as slow:
        (slow / "a").write_text("slow")
        with output_folder(tmp_path) as fast:
            (fast / "a").write_text("fast")
    assert {path.name for path in tmp_path.iterdir()} == {"a", MANIFEST}
    assert (tmp_path / "a").read_text() == "slow"


def test_runs_into_one_folder_take_turns(tmp_path):
    def run(number):
        with output_folder(tmp_path) as scratch:
            for name in "abcdefgh":
                (scratch / name).write_text(str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(40)))
    assert len({(tmp_path / name).read_text() for name in "abcdefgh"}) == 1


def test_a_result_that_is_an_input_is_not_replaced(tmp_path):
    make_study(paired()).write_h5ad(path := tmp_path / "study.h5ad")
    with output_folder(out := tmp_path / "out") as scratch:
        (scratch / "genes.tsv").write_text("gene\ng001\n")
    result = run_command("analyze", path, **PAIRED, known_genes=out / "genes.tsv", outdir=out)
    assert result.exit_code == 2 and "which this run would replace" in result.output
    assert (out / "genes.tsv").read_text() == "gene\ng001\n"
