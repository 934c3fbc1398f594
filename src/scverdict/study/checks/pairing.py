"""Donor labels that start again in each group, so that different donors would be taken for one."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtr

from scverdict.arrays import Floats, Ints
from scverdict.study.checks.profiles import LEAST_GENES, group_means
from scverdict.study.read.names import spaced
from scverdict.study.sex import clear_sexes, sex_markers
from scverdict.study.study import dense_rows

_SEX_NAME = re.compile(r"(?<![a-z])(sex[eo]?|sesso|gender|genero|geschlecht|geslacht)(?![a-z])|性别|性別")
_AGE_NAME = re.compile(r"(?<![a-z])([aâ]ge|alter|edad|idade|et[aà]|leeftijd|[aå]lder)(?![a-z])|年龄|年齢")
_AGE_VALUE = re.compile(r".*\d.*(old|y(ea)?rs?|y)\b.*", re.IGNORECASE)
_FEMALE = re.compile("f|w|female|wom[ae]n|weiblich|femme|femelle|mujer|hembra|femenino|vrouw|♀|女|雌|xx")
_MALE = re.compile("m|h|male|m[ae]n|männlich|homme|mâle|hombre|macho|masculino|♂|男|雄|xy")
#: Up to this share of the donors can have two sexes through swapped samples.
_SWAPPED = 0.25
#: Over twice the spread of the correlation between two unrelated donors.
_CLEAR_LIKENESS = 0.45
#: Where other pairs of donors show that spread, a weaker likeness can be no chance either.
_CHANCE, _MOST_SAMPLES, _PRIOR_SAMPLES = 0.02, 500, 20
#: Among more groups, as in a screen, some lack the last replicate by chance.
_MOST_GROUPS = 10


def are_clearly_paired(profiles: Floats, donor: Ints, condition: Ints) -> bool:
    """Whether a donor's samples, one row per condition, are more alike than those of different donors."""
    rows = np.flatnonzero(profiles.any(axis=1))
    rows = rows[np.bincount(condition[rows])[condition[rows]] > 1]
    if profiles.shape[1] < LEAST_GENES or not len(rows):
        return False
    levels = np.log(profiles[rows] + 0.5)
    levels -= group_means(levels, condition[rows])
    levels -= np.median(levels, axis=1, keepdims=True)
    # No gene may outweigh the rest, but a few samples say little about each one's variance.
    variance = (levels**2).mean(axis=0)
    levels /= np.sqrt(variance + np.median(variance) * _PRIOR_SAMPLES / len(rows)) + 1e-9
    levels /= np.sqrt((levels**2).mean(axis=1, keepdims=True)) + 1e-9
    # Donors with several samples first, and a few conditions of each where there are many.
    repeated = np.bincount(donor[rows])[donor[rows]] > 1
    later = pd.Series(rows).groupby(donor[rows]).cumcount().to_numpy() // _MOST_GROUPS
    chosen = np.lexsort((donor[rows], ~repeated, later))[:_MOST_SAMPLES]
    levels, donor, condition = levels[chosen], donor[rows[chosen]], condition[rows[chosen]]
    likeness = levels @ levels.T / levels.shape[1]
    across, same = condition[:, None] < condition, donor[:, None] == donor
    own, others = likeness[across & same], likeness[across & ~same]
    if not len(own):
        return False
    # Centring takes a degree of freedom from each condition.
    free = np.bincount(condition) - 1.0
    links = min(len(own), free.clip(0).sum() - free.max())
    if own.mean() * np.sqrt(links) > _CLEAR_LIKENESS:
        return True
    df = (free.clip(0).sum() ** 2 - (free.clip(0) ** 2).sum()) / 2 - 1
    if df < 1:
        return False
    spread = max(others.std(ddof=1), 1 / np.sqrt(levels.shape[1]))
    error = spread * np.sqrt(1 / len(own) + 1 / len(others))
    return bool(stdtr(df, (others.mean() - own.mean()) / error) < _CHANCE)


def restarted_numbers(donor: pd.Series, condition: pd.Series) -> str | None:
    """Each group's labels run from 1, or from A, to its own size, and the sizes differ."""
    parts = donor.str.extract(r"^(\D*?)(\d+|(?<![A-Za-z])[A-Za-z])$")
    if parts[1].isna().any() or parts[0].nunique() > 1 or condition.nunique() > _MOST_GROUPS:
        return None
    numbers = parts[1].map(lambda text: float(text) if text.isdigit() else ord(text.lower()) - ord("a") + 1)
    groups = numbers.groupby(condition, observed=True).agg(["min", "max", "nunique"])
    if (
        (groups["min"] != 1).any()
        or (groups["max"] != groups["nunique"]).any()
        or groups["max"].nunique() == 1
    ):
        return None
    ends = groups["nunique"].sort_values().iloc[[0, -1]]
    return "they run " + " and ".join(f"1 to {last} in {name!r}" for name, last in ends.items())


def two_sexes_or_ages(
    annotations: pd.DataFrame, donor: pd.Series, condition: pd.Series
) -> Iterator[tuple[str, bool]]:
    """Each finding, and whether it is beyond doubt. All have a row per sample."""
    for name, column in annotations.items():
        text = column.dropna().astype(str).str.strip()
        words, values = spaced(name), text.unique()
        if len(values) < 2:
            continue
        if len(sex := _sexes(text, bool(_SEX_NAME.search(words)))):
            changes = sex.groupby(donor).nunique() > 1
            # F and M could be fat and muscle, but then they would follow the condition.
            is_certain = sex.groupby(condition, observed=True).nunique().max() > 1
        elif _AGE_NAME.search(words) or all(map(_AGE_VALUE.fullmatch, values)):
            changes, is_certain = _other_ages(text, donor, condition), False
        else:
            continue
        for label in changes.index[changes.to_numpy(bool)][:1]:
            found = " and ".join(map(repr, text[donor == label].unique()[:2]))
            yield f"{label!r} has both {found} in column {name!r}", bool(is_certain)


def _sexes(text: pd.Series, is_named: bool) -> pd.Series:
    """Empty unless the column holds sexes."""
    if text.nunique() > _MOST_GROUPS:
        return text[:0]
    folded = text.str.casefold()
    female, male = folded.str.fullmatch(_FEMALE), folded.str.fullmatch(_MALE)
    # Plates and pools, too, may be called F and M, but then others have further letters.
    if female.any() and male.any() and (is_named or folded[~female & ~male].nunique() <= 1):
        return female[female | male]
    known = folded[~folded.isin(["", "na", "nan", "unknown"])]
    return known if is_named and known.nunique() == 2 else text[:0]


def _other_ages(text: pd.Series, donor: pd.Series, condition: pd.Series) -> pd.Series:
    """Donors do age between visits, but those who start at different ages keep their distance."""
    age = text.str.extract(r"(\d+\.?\d*)", expand=False).astype(float).dropna()
    if age.empty:
        return age
    table = age.groupby([donor, condition], observed=True).mean().unstack()
    first = table[table.count().idxmax()]
    steps = table.sub(first, axis=0).drop(columns=first.name)
    span = table.max(axis=1) - table.min(axis=1)
    return (span > np.maximum(1, table.mean(axis=1) / 10)) & (steps.std() >= first.std() / 2).any()


def expressed_sexes(sums: csr_array, symbols: pd.Series, sample: Ints, donor: pd.Series) -> str | None:
    """`sample` groups the rows of the sums. Few such donors are swaps, which the report shows."""
    genes, markers = sex_markers(symbols)
    if not markers.any(axis=0).all():
        return None
    female, male = clear_sexes(dense_rows(sums, np.arange(len(sample)), genes, sample) @ markers)
    both = sorted(set(donor[female]) & set(donor[male]))
    if len(both) <= _SWAPPED * donor[female | male].nunique():
        return None
    return f"{both[0]!r} expresses XIST in one sample and the Y chromosome in another"
