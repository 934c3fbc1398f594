"""The questions that the options ask of the whole study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.design import NEITHER, REFERENCE, TARGET
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.design.coding import Coding
from scverdict.study.design.formula import Factor, Term, term_name
from scverdict.study.design.hypotheses import Vocabulary


@dataclass(frozen=True)
class Group:
    """Samples that a question compares with others."""

    name: str
    #: By factor, the codes of its levels. Empty for all samples.
    levels: Mapping[Factor, tuple[int, ...]]
    side: int = NEITHER


@dataclass(frozen=True)
class Question:
    name: str
    #: What a positive effect means, or what a joint test asks.
    meaning: str
    #: Rows × the coding's coefficients.
    weights: Floats
    #: The factors that it is about.
    tested: tuple[Factor, ...]
    #: Those, and then any that interact with them.
    factors: tuple[Factor, ...]
    groups: tuple[Group, ...]
    #: The second group is the mean of whichever other levels a cell type has.
    against_rest: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(factor.column for factor in self.tested))


@dataclass(frozen=True)
class Named:
    """The levels that the options name, as the labels spell them, with their columns."""

    reference: tuple[str, str] | None = None
    #: Column, target, base.
    pairs: tuple[tuple[str, str, str], ...] = ()

    @property
    def references(self) -> dict[str, str]:
        bases = {column: base for column, _, base in reversed(self.pairs)}
        return bases | dict(filter(None, [self.reference]))


#: A name, its meaning, and the weight of each level's code; a number has the one part 0.
_Change = tuple[str, str, dict[int, float]]


def list_questions(coding: Coding, named: Named, options: Options) -> list[Question]:
    questions = list(_from_levels(coding, named, options))
    if options.hypothesis:
        vocabulary = Vocabulary(coding)
        questions += [_written(coding, text.strip(), *vocabulary.parse(text)) for text in options.hypothesis]
    if not questions:
        questions = [_by_default(coding, options)]
    if len({question.name for question in questions}) < len(questions):
        raise InputError("Two contrasts would have one name, as levels hold ' vs '. Rename those levels.")
    return questions


def _from_levels(coding: Coding, named: Named, options: Options) -> Iterator[Question]:
    """The questions of --reference, --contrast, --one-vs-rest and --interaction."""
    main = [term[0] for term in coding.formula.terms if len(term) == 1]
    if options.one_vs_rest:
        if options.interaction or not main or main[0] not in coding.levels:
            raise InputError(
                "--one-vs-rest takes a --condition of labels, or a formula that starts with one, and no "
                "--interaction."
            )
        yield from (_against_rest(coding, main[0], code) for code in range(len(coding.levels[main[0]])))
    by_default = not (options.hypothesis or options.one_vs_rest)
    for factor in main if options.formula else main[:1]:
        for name, meaning, change in _changes(coding, factor, named, by_default, bool(options.formula)):
            if not options.interaction:
                weights = sum(amount * coding.row({factor: part}) for part, amount in change.items())
                yield _question(coding, name, meaning, weights)
                continue
            for label, words, within in _modifiers(coding, main[1], named):
                weights = sum(
                    a * b * _without_margins(coding, {factor: first, main[1]: second})
                    for (first, a), (second, b) in product(change.items(), within.items())
                )
                yield _question(coding, f"{name}: {label}", f"that the change ({meaning}) {words}", weights)


def _without_margins(coding: Coding, parts: dict[Factor, int]) -> Floats:
    return coding.row(parts) * np.array([len(one.term) == len(parts) for one in coding.coefficients])


def _pairs(coding: Coding, factor: Factor, named: Named) -> list[tuple[int, int]]:
    position = coding.levels[factor].get_loc
    return [(position(a), position(b)) for column, a, b in named.pairs if column == factor.column]


def _changes(
    coding: Coding, factor: Factor, named: Named, by_default: bool, in_formula: bool
) -> Iterator[_Change]:
    if factor not in coding.levels:
        if by_default and not in_formula:
            yield f"per unit of {factor.column}", f"rising with {factor.column!r}", {0: 1.0}
        return
    levels, pairs = coding.levels[factor], _pairs(coding, factor, named)
    if by_default and not pairs and named.reference and named.reference[0] == factor.column:
        pairs = [(code, 0) for code in range(1, len(levels))]
    for target, base in pairs:
        meaning = f"higher in {levels[target]!r} than in {levels[base]!r}"
        yield f"{levels[target]} vs {levels[base]}", meaning, {target: 1.0, base: -1.0}


def _modifiers(coding: Coding, factor: Factor, named: Named) -> Iterator[_Change]:
    """Later levels less earlier ones, unless --contrast names them."""
    if factor not in coding.levels:
        yield f"per unit of {factor.column}", f"grows with {factor.column!r}", {0: 1.0}
        return
    levels = coding.levels[factor]
    every = [(later, earlier) for earlier, later in combinations(range(len(levels)), 2)]
    for level, base in _pairs(coding, factor, named) or every:
        words = f"is greater in {levels[level]!r} than in {levels[base]!r}"
        yield f"{levels[level]} minus {levels[base]}", words, {level: 1.0, base: -1.0}


def rest_weights(coding: Coding, factor: Factor, code: int, others: np.ndarray) -> Floats:
    """One level, less the mean of the `others`."""
    amounts = np.zeros(len(coding.levels[factor]))
    amounts[others], amounts[code] = -1 / len(others), 1
    weights = np.zeros((1, len(coding.terms)))
    weights[0, coding.terms == factor.name] = amounts[1:]
    return weights


def _against_rest(coding: Coding, factor: Factor, code: int) -> Question:
    level, others = coding.levels[factor][code], np.delete(np.arange(len(coding.levels[factor])), code)
    meaning = f"higher in {level!r} than in the mean of the other levels"
    question = _question(
        coding, f"{level} vs rest", meaning, coding.row({factor: code}) - coding.row({factor: others[0]})
    )
    own = question.groups[0]
    rest = Group("the rest", {**own.levels, factor: tuple(others)}, REFERENCE)
    weights = rest_weights(coding, factor, code, others)
    return replace(question, weights=weights, groups=(own, rest), against_rest=True)


def _by_default(coding: Coding, options: Options) -> Question:
    first, *others = coding.formula.terms
    if not options.formula:
        raise InputError(
            f"Name the level to compare with, with --reference. Levels: {listing(coding.levels[first[0]])}."
        )
    if others:
        raise InputError(
            f"Say what to test with --hypothesis: a term ({listing(map(term_name, coding.formula.terms))}), "
            "or a sum of levels such as 'A - B'. Or compare a factor's levels with one, by --reference."
        )
    return _written(coding, term_name(first), *Vocabulary(coding).parse(term_name(first)))


def _written(coding: Coding, text: str, weights: Floats, term: Term | None) -> Question:
    question = _question(coding, text, "", weights)
    if len(weights) > 1:
        assert term is not None
        meaning = f"whether expression differs with {term[0].column!r} in any way"
        if len(term) > 1:
            rest = " and ".join(repr(factor.column) for factor in term[1:])
            meaning = f"whether the effect of {term[0].column!r} depends on {rest} in any way"
    elif term and len(term) > 1:
        (position,) = np.flatnonzero(weights[0])
        first, *others = (
            _unit(coding, term, f, p) for f, p in zip(term, coding.coefficients[position].parts, strict=True)
        )
        meaning = f"that the change ({first}) is {', and '.join(others)}"
    elif term and term[0] not in coding.levels:
        meaning = f"rising with {term[0].name!r}"
    elif question.groups[0].side != NEITHER:
        higher, lower = (
            " and ".join(group.name for group in question.groups if group.side == side)
            for side in (TARGET, REFERENCE)
        )
        meaning = f"higher in {higher} than in {lower}"
        return replace(question, meaning=meaning + _where(coding, weights, with_labels=False))
    else:
        terms = (f"{weights[0, k]:+g} × {coding.coefficients[k].name}" for k in np.flatnonzero(weights[0]))
        return replace(question, meaning=f"that {' '.join(terms).removeprefix('+')} is above zero")
    return replace(question, meaning=meaning + question.meaning)


def _unit(coding: Coding, term: Term, factor: Factor, part: int) -> str:
    if factor not in coding.levels:
        return f"rising with {factor.name!r}"
    levels = coding.levels[factor]
    return f"higher in {levels[part]!r} than in {levels[0]!r}"


def _baselines(coding: Coding, term: Term) -> list[Factor]:
    """The factors whose reference, or zero, a coefficient of this term refers to."""
    return [one for one in coding.formula.factors if one not in term and coding.has_term((*term, one))]


def _terms(coding: Coding, weights: Floats) -> list[Term]:
    asked = np.flatnonzero(weights[:, 1:].any(axis=0)) + 1
    return list(dict.fromkeys(coding.coefficients[position].term for position in asked))


def _where(coding: Coding, weights: Floats, with_labels: bool = True) -> str:
    terms = _terms(coding, weights)
    tested = {factor for term in terms for factor in term}
    fixed = dict.fromkeys(one for term in terms for one in _baselines(coding, term) if one not in tested)
    places = [
        f"{one.column!r} is {coding.levels[one][0]!r}" if one in coding.levels else f"{one.name!r} is 0"
        for one in fixed
        if with_labels or one not in coding.levels
    ]
    return f", where {' and '.join(places)}" if places else ""


def _question(coding: Coding, name: str, meaning: str, weights: Floats | float) -> Question:
    weights = np.atleast_2d(weights).copy()
    weights[:, 0] = 0
    terms = _terms(coding, weights)
    tested = dict.fromkeys(factor for term in terms for factor in term)
    linked = (factor for term in coding.formula.terms if tested.keys() & set(term) for factor in term)
    factors = tuple(tested | dict.fromkeys(linked))
    means: dict[tuple[tuple[Factor, int], ...], float] = {}
    for row in weights:
        means |= _means(coding, row, factors)
    differing = {factor for key in means for factor, _ in set(key) ^ set(next(iter(means)))}
    has_sides = len(weights) == len(differing) == 1 and coding.levels.keys() >= tested.keys()
    groups = [
        Group(
            " with ".join(repr(coding.levels[factor][code]) for factor, code in key),
            {factor: (code,) for factor, code in key},
            (TARGET if amount > 0 else REFERENCE) if has_sides else NEITHER,
        )
        for key, amount in sorted(means.items(), key=lambda item: item[1] < 0)
    ]
    return Question(name, meaning + _where(coding, weights), weights, tuple(tested), factors, tuple(groups))


def _means(coding: Coding, row: Floats, order: Term) -> dict[tuple[tuple[Factor, int], ...], float]:
    """The groups whose means, or slopes, these weights set against each other, with their amounts."""
    amounts: dict[tuple[tuple[tuple[Factor, int], ...], tuple[tuple[Factor, int], ...]], float] = defaultdict(
        float
    )
    for position in np.flatnonzero(row):
        term, parts = coding.coefficients[position].term, coding.coefficients[position].parts
        choices = {one: [(0, 1)] for one in _baselines(coding, term) if one in coding.levels}
        for factor, part in zip(term, parts, strict=True):
            if factor in coding.levels:
                choices[factor] = [(part, 1), (0, -1)][: 1 + coding.against_reference(term, factor)]
        slope = tuple(pair for pair in zip(term, parts, strict=True) if pair[0] not in coding.levels)
        factors = sorted(choices, key=order.index)
        for chosen in product(*map(choices.__getitem__, factors)):
            key = tuple((factor, code) for factor, (code, _) in zip(factors, chosen, strict=True))
            amounts[key, slope] += row[position] * np.prod([sign for _, sign in chosen])
    negligible = 1e-9 * np.abs(row).max()
    return {key: amount for (key, _), amount in amounts.items() if abs(amount) > negligible}
