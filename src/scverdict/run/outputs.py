"""Writing an output folder whole or not at all, without touching anyone else's files."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from scverdict.errors import InputError, listing
from scverdict.run.provenance import file_digest

#: Lists the files that scverdict wrote into a folder, with their checksums.
MANIFEST = ".scverdict-outputs.json"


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


def check_folder(folder: Path, names: Iterable[str], data: str | None = None) -> None:
    """Stop unless files of these names can be written without loss."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a folder that you can write to.")
    if data and Path(data).resolve() in {(folder / name).resolve() for name, _ in _recorded(folder)}:
        raise InputError(
            f"{data} is a result in {folder}, which this run would replace. Choose another folder."
        )
    if foreign := sorted({name for name in names if os.path.lexists(folder / name)} - own_files(folder)):
        raise InputError(
            f"{folder} already has {listing(foreign)}, which scverdict did not write or which has been "
            "changed since. Move that away, or choose another output folder."
        )


@contextmanager
def output_folder(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder. If the block succeeds, its files replace all that an earlier run left."""
    check_folder(folder, ())
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".scverdict-partial-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        files = sorted(path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file())
        check_folder(folder, files)
        new = [[file, file_digest(scratch / file)] for file in files]
        earlier = own_files(folder)
        # Claiming both sets first lets the next run clean up, should this one be killed halfway.
        _write_manifest(_recorded(folder) + new, scratch, folder)
        for file in earlier:
            (folder / file).unlink()
        for file in sorted(files, key=lambda file: file == "run.json"):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).replace(folder / file)
        _write_manifest(new, scratch, folder)


def _write_manifest(entries: list[list[str]], scratch: Path, folder: Path) -> None:
    (scratch / MANIFEST).write_text(json.dumps(entries))
    (scratch / MANIFEST).replace(folder / MANIFEST)
