"""Numbers and names as they read in a sentence."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(names: Iterable[object], most: int = 4) -> str:
    """As in "A, B and C", or "A, B, C and 7 more"."""
    shown = list(map(str, names))
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def fold(ratio: float) -> str:
    return f"{ratio:.3g}-fold" if ratio < 100 else f"{ratio:,.0f}-fold"


def with_interval(mean: float, low: float, high: float, style: str = ".2f") -> str:
    if mean != mean:
        return ""
    dash = "\N{WORD JOINER}–\N{WORD JOINER}"
    return f"{mean:{style}}" + ("" if low != low else f" ({low:{style}}{dash}{high:{style}})")
