"""Finding names in a formula or a hypothesis, so that no parser ever sees the user's own text."""

import re
from collections.abc import Callable, Collection

from scverdict.errors import InputError

_LONGEST_TEXT = 20_000
_QUOTED = re.compile(r"""`([^`]*)`|'([^']*)'|"([^"]*)\"""")
_WORD = re.compile(r"[\w.]+")
_PLAIN = re.compile(r"[^\W\d][\w.]*")
_SIGNS = frozenset("~+-*/:^|()[],=")
NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])")


def quoted(name: str) -> str:
    """The name as a formula writes it."""
    if _PLAIN.fullmatch(name):
        return name
    mark = next((mark for mark in "`'\"" if mark not in name), "")
    return f"{mark}{name}{mark}"


def with_placeholders(
    text: str,
    names: Collection[str],
    literal: Callable[[int], re.Match[str] | None],
    find: Callable[[str], str],
) -> tuple[str, list[str]]:
    """The text with `v0`, `v1`, … in place of names, and those names.

    A bare name is the longest that fits. `literal` matches what stays as it is at a position, unless a longer
    name starts there. `find` gives the name that any other word stands for, or raises.
    """
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"It has {len(text):,} characters, and the limit is {_LONGEST_TEXT:,}.")
    longest_first = sorted(filter(str.strip, names), key=len, reverse=True)
    found: dict[str, int] = {}
    parts, at = [], 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        name = next((name for name in longest_first if _starts(text, at, name)), "")
        end = at + len(name)
        if (kept := literal(at)) and kept.end() >= end:
            name, end = "", kept.end()
        elif name:
            pass
        elif match := _QUOTED.match(text, at) or _WORD.match(text, at):
            word = match[match.lastindex or 0]
            name, end = word if word in names else find(word), match.end()
        elif text[at] in _SIGNS:
            end = at + (2 if text.startswith("**", at) else 1)
        else:
            raise InputError(f"{text[at]!r} has no meaning here. Put a name that holds it in backticks.")
        parts.append(f"v{found.setdefault(name, len(found))}" if name else text[at:end])
        at = end
    return " ".join(parts), list(found)


def _starts(text: str, at: int, name: str) -> bool:
    end = at + len(name)
    return text.startswith(name, at) and not (_WORD.match(name[-1]) and _WORD.match(text, end))
