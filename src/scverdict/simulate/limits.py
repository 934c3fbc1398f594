"""Fields of a simulator's settings that know their limits, and the check of what a suite gives for them."""

import math
from collections.abc import Mapping
from dataclasses import field, fields
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from scverdict.errors import InputError, listing, unknown


def number(default: Any, least: float, most: float = math.inf) -> Any:
    return field(default=default, metadata={"limits": (least, most)})


def count(default: Any) -> Any:
    return number(default, 1)


def share(default: float) -> Any:
    return number(default, 0, 1)


def parse_settings(kind: type, given: Mapping[str, Any]) -> Any:
    """An instance of the settings class `kind`, from values as YAML holds them."""
    hints = get_type_hints(kind)
    limits = {item.name: item.metadata.get("limits", (-math.inf, math.inf)) for item in fields(kind)}
    for name in given.keys() - limits.keys():
        raise unknown("setting", str(name), limits)
    return kind(**{name: _convert(name, value, hints[name], limits[name]) for name, value in given.items()})


def _convert(name: str, value: Any, hint: Any, limits: tuple[float, float]) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return (
            None if value is None and NoneType in arguments else _convert(name, value, arguments[0], limits)
        )
    if origin is tuple and isinstance(value, list | tuple) and value:
        if arguments[-1] is not ... and len(value) != len(arguments):
            raise InputError(f"The setting {name} takes {len(arguments)} values, not {value!r}.")
        return tuple(_convert(name, item, arguments[0], limits) for item in value)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"The setting {name} is one of {listing(arguments)}, not {value!r}.")
        return value
    if hint in (int, float):
        if type(value) not in (int, hint) or not limits[0] <= value <= limits[1] or math.isinf(value):
            kind = "whole number" if hint is int else "number"
            raise InputError(
                f"The setting {name} takes a {kind} from {limits[0]} to {limits[1]}, not {value!r}."
            )
        return hint(value)
    if type(value) is not hint:
        expected = "a list" if origin is tuple else "true or false" if hint is bool else "text"
        raise InputError(f"The setting {name} takes {expected}, not {value!r}.")
    return value
