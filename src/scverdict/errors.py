"""The ways in which a run, or a part of it, can stop."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, and is all that the user sees."""


class ReaderError(RuntimeError):
    """A reader failed through no known fault of the file."""


class Skip(Exception):
    """This workflow or comparison does not apply. The message is the reason; the rest of the run goes on."""


class NeedsMemory(Skip):
    """A step would not fit in memory. Unlike other skips, a larger allocation changes the outcome."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quoted names for a message, cut short where there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid ones."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded)]
    hint = f" Did you mean {listing(nearest)}?" if nearest else ""
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listing(by_folded.values(), 20)}.")
