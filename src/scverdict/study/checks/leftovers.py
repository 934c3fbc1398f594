"""What a demultiplexer could not give to one donor. Those cells are a mix of the donors, and no replicate."""

import re
from collections.abc import Collection

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.study.checks.profiles import LEAST_GENES

_FAILED = (
    r"doublets?|multiplets?|un(?:assigned|determined|classified|identified|resolved)|ambiguous|not.?assigned"
)
#: These also name real groups, as in negative_1, so they count only alone or beside one of the above.
_UNSURE = r"negatives?|unknown|blanks?|empty|no.?call|un(?:mapped|labell?ed|tagged|matched)|multiple"
_WORD = re.compile(rf"(?<![a-z])(?:({_FAILED})|{_UNSURE})(?![a-z])", re.IGNORECASE)
#: Codes of demuxlet and others, which could also be someone's initials.
_CODES = {"dbl", "amb", "neg", "-1"}
_VAGUE = re.compile(r"n/?a|<na>|nan|none|null|missing|other|mix(ed)?|[-?.]", re.IGNORECASE)
_JOINED = re.compile(r"[,/+_|;&]|--")
#: A mix lies this many times closer to the mean of its pool than the pool's donors do, or this many if its
#: label is vague.
_CLOSER, _CLOSER_IF_VAGUE, _MOST_POOLS = 4, 1.4, 20
#: The median of χ² with one degree of freedom, and how far above it chance takes a mix.
_MEDIAN_NOISE, _OVERDISPERSION = 0.455, 1.6


def named_leftovers(labels: Collection[str]) -> list[str]:
    """Labels that say so: Doublet, run2_unassigned, demuxlet's DBL, or two donors' labels joined, as 0/1."""
    found = {label: word for label in labels if (word := _WORD.search(label))}
    pools = {_WORD.sub("", label) for label, word in found.items() if word[1]} | {""}
    if any(label.casefold() == "positive" for label in labels):
        pools.discard("")
    named = [label for label, word in found.items() if word[1] or _WORD.sub("", label) in pools]
    codes = [label for label in labels if label.casefold() in _CODES]
    if any(label.isalpha() and 1 < len(label) <= 3 for label in {*labels} - {*codes}):
        codes = []  # among initials
    known = set(labels)
    joined = [label for label in labels if _joins_two(label, known)]
    if len(joined) == 1 and re.fullmatch(r"\d+_\d+", joined[0]):
        joined = []  # a donor's second sample
    return list(dict.fromkeys([*named, *codes, *joined]))


def _joins_two(label: str, known: set[str]) -> bool:
    sides = ((label[: sign.start()], label[sign.end() :]) for sign in _JOINED.finditer(label))
    return any(one != other and {one, other} <= known for one, other in sides)


def is_vague(label: str) -> bool:
    """Whether it could stand for a missing value."""
    return label.casefold() in _CODES or bool(_VAGUE.fullmatch(label))


def mixed_donors(profiles: Floats, donor: Ints, pool: Ints, vague: Flags) -> list[int]:
    """Donors that are just the mean of the others in every pool, though those clearly differ from it."""
    if profiles.shape[1] < LEAST_GENES:
        return []
    size = profiles.sum(axis=1)
    is_mix, examined = np.zeros((2, len(donor)), bool)
    for one in np.argsort(-np.bincount(pool, size), kind="stable")[:_MOST_POOLS]:
        if len(rows := np.flatnonzero((pool == one) & (size > 0))) < 3:
            continue
        rest = profiles[rows].sum(axis=0) - profiles[rows]
        ratio = size[rows] / rest.sum(axis=1)
        expected = rest * ratio[:, None]
        departure = np.log((profiles[rows] + 0.5) / (expected + 0.5))
        departure -= np.median(departure, axis=1, keepdims=True)
        noise = (1 + ratio[:, None]) / (expected + 0.5)
        own = np.median(departure**2 / noise, axis=1) / _MEDIAN_NOISE
        # The variance between donors, which a real one would show on top of its noise.
        between = np.quantile(
            (np.median(departure**2, axis=1) / _MEDIAN_NOISE - np.median(noise, axis=1)), 0.67
        )
        if_real = 1 + between / np.median(noise, axis=1)
        closer = np.where(vague[rows], _CLOSER_IF_VAGUE, _CLOSER)
        is_mix[rows] = (own < _OVERDISPERSION) & (if_real > closer * np.maximum(own, 1))
        examined[rows] = True
    return np.setdiff1d(donor[is_mix], donor[examined & ~is_mix]).tolist()
