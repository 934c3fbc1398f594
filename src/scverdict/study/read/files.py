"""Opening users' files, with one clear line for whatever is wrong with them."""

import bz2
import errno
import gzip
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from traceback import walk_tb
from typing import IO, Any

from scverdict.errors import InputError, ReaderError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LFS_POINTER = b"version https://git-lfs"
_PARSERS = {
    "anndata",
    "h5py",
    "zarr",
    "rdata",
    "scipy",
    "openpyxl",
    "zipfile",
    "tarfile",
    "gzip",
    "bz2",
    "lzma",
    "json",
}
_MACHINE_FAULTS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EROFS,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.EIO,
}
#: Where a workflow manager put each file, by the name that the user gave and whether a sample sheet gave it.
STAGED: dict[tuple[str, bool], Path] = {}


class FileError(InputError):
    """An input error that already names its file."""


def local_path(given: str | os.PathLike[str], beside: Path | None = None) -> Path:
    """A file or folder that exists and is not empty. A relative path may start beside another file."""
    if staged := STAGED.get((os.fspath(given), beside is not None)):
        given, beside = staged, None
    # One slash, too, since `Path` and Nextflow collapse the two.
    if re.match(r"(https?|s?ftp|s3|gs|az|file):/", os.fspath(given), re.IGNORECASE):
        raise FileError(f"{given} is a URL. Download it, and give the path of the file.")
    if not os.fspath(given):
        raise FileError("The path of an input file is empty.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises on a name such as ~$cells.xlsx)
    if beside is not None:
        path = beside.parent / path
    with reading(path):
        if not path.exists():
            raise InputError("There is no such file or folder.")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
            if not start:
                raise InputError("The file is empty.")
            if start == _LFS_POINTER:
                raise InputError("This is a Git LFS pointer, not the data. Run: git lfs pull")
        elif not path.is_dir():
            raise InputError("This is a pipe or a device. Save the data as a file.")
    return path


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def extension(path: Path) -> str:
    """In lower case, without that of any compression: .csv for counts.CSV.gz."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def open_bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error, and blame it only for what a parser of its format objects to."""
    try:
        yield
    except (FileError, ReaderError, MemoryError, ImportError):
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise FileError(
            f"{path}: It is not UTF-8 text: it is in UTF-16 or a Windows encoding, or is not text at all. "
            "In a spreadsheet, save it as 'CSV UTF-8'."
        ) from None
    except PermissionError as error:
        raise FileError(f"{path}: There is no permission to read it.") from error
    except BlockingIOError as error:
        raise FileError(f"{path}: Another program has it open for writing. Close it there.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
            raise
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        if not _from_parser(error):
            raise ReaderError(
                f"scverdict failed while reading {path} ({type(error).__name__}: {detail}). The file may be "
                "sound. Please report this, with the traceback that SCVERDICT_DEBUG=1 shows."
            ) from error
        raise FileError(
            f"{path}: It cannot be read: it is truncated, damaged, or not of the format that its name says "
            f"({detail}). Download or export it again."
        ) from error


def _from_parser(error: Exception) -> bool:
    """Parsers meet a damaged file with exceptions of every class, so only their origin tells."""
    packages = [
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)
    ]
    return not _PARSERS.isdisjoint(takewhile(lambda package: package != "scverdict", reversed(packages)))
