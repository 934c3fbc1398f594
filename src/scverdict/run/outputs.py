"""Writing an output folder whole or not at all, without touching anyone else's files."""

import errno
import fcntl
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from scverdict.errors import InputError, listing
from scverdict.run.provenance import file_digest

if TYPE_CHECKING:
    from anndata import AnnData

#: Lists the files that scverdict wrote into a folder, with their checksums.
MANIFEST = ".scverdict-outputs.json"
_PARTIAL, _CLAIM = ".scverdict-partial-", "claim"


def _recorded(folder: Path) -> list[list[str]]:
    try:
        return [[str(name), str(digest)] for name, digest in json.loads((folder / MANIFEST).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def own_files(folder: Path) -> set[str]:
    """The files that an earlier run wrote here, and that nobody has changed since."""
    return {
        name
        for name, digest in _recorded(folder)
        if (path := folder / name).is_file()
        and path.resolve().is_relative_to(folder.resolve())
        and file_digest(path) == digest
    }


def check_folder(folder: Path, names: Iterable[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Stop unless files of these names can be written without loss, and none of `inputs` would go."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a folder that you can write to.")
    with _turn_at(folder):
        _check_files(folder, names, inputs)


def _check_files(folder: Path, names: Iterable[str], inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    results = {(folder / name).resolve() for name, _ in _recorded(folder)}
    for given in filter(None, inputs):
        if Path(os.path.expanduser(given)).resolve() in results:  # noqa: PTH111
            raise InputError(
                f"{given} is a result in {folder}, which this run would replace. Choose another folder."
            )
    if foreign := sorted({name for name in names if os.path.lexists(folder / name)} - own_files(folder)):
        raise InputError(
            f"{folder} already has {listing(foreign)}, which scverdict did not write or which has been "
            "changed since. Move that away, or choose another output folder."
        )


@contextmanager
def _turn_at(folder: Path) -> Iterator[None]:
    """Wait for any other run that is looking at the folder or replacing its files."""
    with ExitStack() as stack:
        # The folder may not exist yet, and some cluster file systems have no locks.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`. If this run is killed, the next one removes it."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with _turn_at(folder):
            for partial in filter(_abandoned, folder.glob(f"{_PARTIAL}*")):
                shutil.rmtree(partial, ignore_errors=True)
            own = Path(mkdtemp(prefix=_PARTIAL, dir=folder))
            stack.callback(shutil.rmtree, own, ignore_errors=True)
            claim = stack.enter_context((own / _CLAIM).open("w"))
            with suppress(OSError):
                fcntl.flock(claim, fcntl.LOCK_EX)
        (own / "files").mkdir()
        try:
            yield own / "files"
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise OSError(
                error.errno,
                f"Cannot write to {folder}: {os.strerror(error.errno)}. Make room, or choose another folder.",
            ) from error


def _abandoned(partial: Path) -> bool:
    """A run holds the lock in its scratch folder for as long as it lives."""
    try:
        with (partial / _CLAIM).open("r+") as claim:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


@contextmanager
def output_folder(folder: Path, *inputs: str | os.PathLike[str] | None) -> Iterator[Path]:
    """Yields a scratch folder. If the block succeeds, its files replace all that an earlier run left."""
    check_folder(folder, (), *inputs)
    with scratch_folder(folder) as scratch:
        yield scratch
        files = sorted(path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file())
        new = [[file, file_digest(scratch / file)] for file in files]
        with _turn_at(folder):
            _check_files(folder, files, inputs)
            earlier = own_files(folder)
            # Claiming both sets first lets the next run clean up, should this one be killed halfway.
            _write_manifest(_recorded(folder) + new, scratch, folder)
            for file in earlier:
                (folder / file).unlink()
            for file in sorted(files, key=lambda file: file == "run.json"):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (scratch / file).replace(folder / file)
            _write_manifest(new, scratch, folder)


def write_h5ad(adata: "AnnData", path: Path, **dataset_options: Any) -> None:
    """Built in memory, since HDF5 does not survive a disk that fills under it."""
    import h5py
    from anndata.io import write_elem

    adata.strings_to_categoricals()
    with h5py.File(image := io.BytesIO(), "w") as root:
        write_elem(root, "/", adata, dataset_kwargs=dataset_options)
        if adata.raw is None:
            root.pop("raw", None)  # older releases of anndata cannot read the mark for "none"
    path.write_bytes(image.getvalue())


def _write_manifest(entries: list[list[str]], scratch: Path, folder: Path) -> None:
    (scratch / MANIFEST).write_text(json.dumps(entries))
    (scratch / MANIFEST).replace(folder / MANIFEST)
