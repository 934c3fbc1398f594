"""Parsing R's files with `rdata`, and the few types that it lacks: those inside models and functions.

The formats are described in "R Internals", under "Serialization Formats".
"""

import bz2
import gzip
import lzma
import sys
import warnings
from typing import Any

from rdata.parser import RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

_DECOMPRESS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZ": bz2.decompress,
    b"\xfd7": lzma.decompress,
}
#: Type codes that stand for one of R's own objects, with nothing after them: the base namespace, "unbound".
_BARE = (250, 252)
#: Followed by names, like a namespace: a persistent reference, an attached package.
_NAMED = (247, 248)
_HAS_ATTRIBUTES = 1 << 9
#: rdata takes a frame for each member of a pairlist, as of each variable of an environment.
_DEEPEST = 20_000


class _Parser(ParserXDR):
    """Hands each type that rdata lacks to it as a known one of the same layout."""

    _next: int | None = None

    def parse_int(self) -> int:
        given, self._next = self._next, None
        return super().parse_int() if given is None else given

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int == RObjectType.BCREPDEF.value:
            # rdata overlooks the attributes of a repeated pairlist.
            place, kind = self.parse_int(), self.parse_int()
            bytecode_rep_list[place] = _nothing()
            return self.parse_R_object(references, bytecode_rep_list, kind)
        if info_int == RObjectType.ATTRLIST.value:
            info_int = RObjectType.ATTRLANG.value
        if info_int in _IN_BYTECODE:
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags = self.parse_int()
        kind = flags & 0xFF
        if kind in (RObjectType.RAW.value, RObjectType.WEAKREF.value):
            if kind == RObjectType.RAW.value:
                self.parse_string(self.parse_int())
            else:
                references.append(_nothing())
            if flags & _HAS_ATTRIBUTES:
                self.parse_R_object(references)
            return _nothing()
        if kind in _BARE or kind in _NAMED:
            flags = (RObjectType.BASEENV if kind in _BARE else RObjectType.NAMESPACE).value
        self._next = flags
        # An ordinary object starts afresh, even among the constants of compiled code.
        return super().parse_R_object(references)


_IN_BYTECODE = {RObjectType[name].value for name in ("BCODE", "BCREPREF", "LANG", "LIST", "ATTRLANG")}


def _nothing() -> RObject:
    return RObject(RObjectInfo(RObjectType.NILVALUE, False, False, False, 0, 0), None, None)


def parse_r(data: bytes, altreps: Any) -> RObject:
    """The object of an .rds file, or the pairlist of an .rda file's objects."""
    if decompress := _DECOMPRESS.get(data[:2]):
        data = decompress(data)
    body = memoryview(data)[len(b"RDX3\n") if data.startswith(b"RDX") else 0 :]
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _DEEPEST))
    try:
        # rdata warns of tags that it skips, and of a format that it has to assume.
        with warnings.catch_warnings(action="ignore"):
            if body[:2] != b"X\n":
                return parse_data(data, altrep_constructor_dict=altreps).object
            parser = _Parser(body[2:], expand_altrep=True, altrep_constructor_dict=altreps)
            return parser.parse_all().object
    finally:
        sys.setrecursionlimit(limit)
