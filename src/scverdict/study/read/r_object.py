"""A lazy view of what `rdata` parses, so that only the parts in use are converted. Nothing is evaluated."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType

from scverdict.errors import InputError
from scverdict.study.read.labels import as_text
from scverdict.study.read.r_parser import parse_r

_ATOMIC = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)


class RValue:
    """Any R object. S4 slots are attributes, and one that is absent is NULL, which is false."""

    def __init__(self, node: RObject | None) -> None:
        while node is not None and node.referenced_object is not None:
            node = node.referenced_object
        self._node: Any = node
        self._type = RObjectType.NILVALUE if node is None else node.info.type

    def __bool__(self) -> bool:
        # An S4 slot stores NULL as a symbol.
        return self._type not in (RObjectType.NILVALUE, RObjectType.SYM)

    def __getitem__(self, attribute: str) -> "RValue":
        return self._attributes.get(attribute) or RValue(None)

    @cached_property
    def _attributes(self) -> dict[str, "RValue"]:
        return RValue(self._node.attributes).items() if self else {}

    @property
    def classes(self) -> list[str]:
        return list(self["class"].vector())

    @property
    def is_atomic(self) -> bool:
        return self._type in _ATOMIC

    def elements(self) -> list["RValue"]:
        return list(map(RValue, self._node.value)) if self._type is RObjectType.VEC else []

    def items(self) -> dict[str, "RValue"]:
        """The members of a list, a pairlist or an environment, by name or else by number."""
        if self._type is RObjectType.ENV:
            parts = [RValue(self._node.value.frame), *RValue(self._node.value.hash_table).elements()]
            return {name: value for part in parts for name, value in part.items().items()}
        members, rest = {}, self
        while rest._type is RObjectType.LIST:
            head, tail = rest._node.value
            members[str(_text(RValue(rest._node.tag)._node.value))] = RValue(head)
            rest = RValue(tail)
        if elements := self.elements():
            names = self["names"].vector() if self["names"] else [None] * len(elements)
            for number, (name, element) in enumerate(zip(names, elements, strict=True), 1):
                members[name or str(number)] = element
        return members

    def vector(self) -> np.ndarray:
        """Text as objects with None for NA; numbers with NaN for NA. Anything else is empty."""
        if not self.is_atomic:
            return np.empty(0, object)
        values = self._node.value
        if self._type is RObjectType.STR:
            return np.array(list(map(_text, values)), dtype=object)
        return values.astype(np.float64).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)

    def column(self) -> Any:
        """A vector, a factor or a run-length encoding, as a column of a data frame."""
        if "Rle" in self.classes:
            return self["values"].column().repeat(self["lengths"].vector())
        if self._type is RObjectType.LGL and np.ma.is_masked(self._node.value):
            return pd.array(self.vector(), dtype="boolean")
        if "Date" in self.classes:
            return pd.to_datetime(self.vector(), unit="D").strftime("%Y-%m-%d").to_numpy()
        if not self["levels"]:
            return self.vector()
        levels = self["levels"].vector()
        labels = np.array([None, *levels], dtype=object)[np.nan_to_num(self.vector()).astype(int)]
        return pd.Categorical(labels, pd.Index(levels).dropna().unique())

    def frame(self, names: Any) -> pd.DataFrame:
        """The plain columns of a data.frame or an S4 DataFrame, under the given row names."""
        columns = {name: value.column() for name, value in (self["listData"] or self).items().items()}
        plain = {name: column for name, column in columns.items() if len(column) == len(names)}
        return pd.DataFrame(plain, as_text(names))


def _text(characters: RObject) -> str | None:
    if characters.value is None:
        return None
    encoding = "latin-1" if characters.info.gp & CharFlags.LATIN1 else "utf-8"
    return characters.value.decode(encoding, "backslashreplace")


def _deferred_string(state: RObject) -> Any:
    """The result of as.character(numbers), where rdata would lose the NAs."""
    source = state.value[0]
    source.value = RValue(source).vector()
    info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for place in np.flatnonzero(np.isnan(source.value)):
        strings[place].value = None
    return info, strings


def read_r(path: Path) -> dict[str, RValue]:
    """The objects of an .rda by name, or the one of an .rds under an empty name."""
    constructors = {**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_string}
    try:
        top = parse_r(path.read_bytes(), constructors)
    except (NotImplementedError, ValueError, KeyError, IndexError) as error:
        raise InputError(
            f"It is truncated or damaged, or holds R data that cannot be read without R ({error}). "
            "In R, save just the counts and the annotations again with saveRDS()."
        ) from error
    return RValue(top).items() if top.info.type is RObjectType.LIST else {"": RValue(top)}
