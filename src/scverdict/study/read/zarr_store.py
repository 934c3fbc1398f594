"""Opening a Zarr folder or zip archive safely."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZipFile

import zarr
from zarr.storage import LocalStore, WrapperStore, ZipStore

from scverdict.errors import InputError

_VALUES_CHUNK = re.compile(r"(^|/)(X|layers/[^/]+)/(data|indices|indptr)/(c/)?\d+$")


class _Guarded(WrapperStore):
    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        content = await super().get(key, prototype, byte_range)
        if content is None:
            # Zarr reads a lost chunk as zeros, which a sparse matrix has no chunk of.
            if _VALUES_CHUNK.search(key):
                raise InputError(f"The store is incomplete: {key} is missing. Copy it again.")
        elif key.endswith((".zarray", "zarr.json")):
            json.loads(content.to_bytes(), object_hook=_refuse_pickle)
        return content


def _refuse_pickle(entry: dict[str, Any]) -> dict[str, Any]:
    if any("pickle" in str(entry.get(key)).lower() for key in ("id", "name")):
        raise InputError("It holds pickled data, which could run code and is never read. Save it as .h5ad.")
    return entry


@contextmanager
def open_zarr(path: Path) -> Iterator[Any]:
    top = "" if path.is_dir() else _top_of_archive(path)
    store = LocalStore(path, read_only=True) if path.is_dir() else ZipStore(path, mode="r")
    root = zarr.open_group(_Guarded(store), mode="r", path=top, use_consolidated=False)
    with closing(store):
        yield root


def _top_of_archive(path: Path) -> str:
    """A store can be zipped with or without its folder."""
    with ZipFile(path) as archive:
        names = map(PurePosixPath, archive.namelist())
        groups = [name.parent.parts for name in names if name.name in (".zgroup", "zarr.json")]
    if not groups:
        raise InputError("This archive is not a Zarr store. Unpack it, and give the file or folder inside.")
    top = min(groups, key=len)
    return "/".join(top)
