"""From the text of a hypothesis to its weights on the coefficients."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from scverdict.arrays import Floats
from scverdict.errors import InputError, listing, unknown
from scverdict.study.design.coding import Coding
from scverdict.study.design.formula import Factor, Term, term_name
from scverdict.study.design.words import NUMBER, with_placeholders

#: A coefficient's position, or the levels at which a mean is taken.
_Meaning = int | frozenset[tuple[Factor, int]]


class Parsed(NamedTuple):
    weights: Floats
    #: Set where the text names a whole term.
    term: Term | None = None


class Vocabulary:
    """The names that a hypothesis may use under one formula."""

    def __init__(self, coding: Coding) -> None:
        self._coding = coding
        self._names: dict[str, set[_Meaning]] = defaultdict(set)
        for name, meaning in self._levels():
            self._names[name].add(meaning)
        for position, one in enumerate(coding.coefficients[1:], 1):
            pairs = zip(one.term, one.parts, strict=True)
            as_in_r = [f.name + (coding.levels[f][part] if f in coding.levels else "") for f, part in pairs]
            self._names[one.name].add(position)
            if all(coding.widths.get(factor, 1) == 1 for factor in one.term):
                self._names.setdefault(":".join(as_in_r), {position})
        self._names = dict(self._names)

    def _levels(self) -> Iterator[tuple[str, _Meaning]]:
        levels = self._coding.levels
        for term in self._coding.formula.terms:
            if levels.keys() >= set(term):
                for codes in product(*(range(len(levels[factor])) for factor in term)):
                    pairs = list(zip(term, codes, strict=True))
                    for form in ("{1}", "{0.name}[{1}]", "{0.column}[{1}]"):
                        for ordered in permutations(pairs) if len(pairs) == 2 else [pairs]:
                            name = ":".join(form.format(f, levels[f][code]) for f, code in ordered)
                            yield name, frozenset(pairs)

    def parse(self, text: str) -> Parsed:
        try:
            if term := self._term(text):
                own = np.flatnonzero(self._coding.terms == term_name(term))
                return Parsed(np.asarray(own[:, None] == np.arange(len(self._coding.terms)), float), term)
            return Parsed(self._sum(text)[None])
        except InputError as error:
            raise InputError(f"In --hypothesis {text[:200]!r}: {error}") from None

    def _term(self, text: str) -> Term | None:
        """By its factors in any order, as the formula writes them or else by their columns."""

        def squeezed(name: str) -> str:
            return re.sub(r"""[\s`'"]|(df|degree)=""", "", name)

        for attribute in ("name", "column"):
            found = [
                term
                for term in self._coding.formula.terms
                if sorted(squeezed(":".join(getattr(f, attribute) for f in term)).split(":"))
                == sorted(squeezed(text).split(":"))
            ]
            if len(found) > 1:
                raise InputError(f"It could be any of the terms {listing(map(term_name, found))}.")
            if found:
                return found[0]
        return None

    def _sum(self, text: str) -> Floats:
        def scalar(at: int) -> re.Match[str] | None:
            """A number that multiplies or divides is no level, even if one has that name."""
            number = NUMBER.match(text, at)
            if number and number[0] in self._names:
                before, after = text[:at].rstrip()[-1:], text[number.end() :].lstrip()[:1]
                return number if before == "/" or after == "*" else None
            return number

        def misspelt(word: str) -> str:
            terms = map(term_name, self._coding.formula.terms)
            levels = (level for own in self._coding.levels.values() for level in own)
            coefficients = (one.name for one in self._coding.coefficients[1:])
            raise unknown("term, level or coefficient", word, [*terms, *levels, *coefficients])

        safe, names = with_placeholders(text, self._names, scalar, misspelt)
        for name in names:
            if len(self._names[name]) > 1:
                raise InputError(f"{name!r} is a level of several columns. Write it as column[{name}].")
        amounts = _linear(safe, len(names))
        weights = np.zeros(len(self._coding.coefficients))
        balance: dict[frozenset[Factor], float] = defaultdict(float)
        for name, amount in zip(names, amounts, strict=True):
            (meaning,) = self._names[name]
            if isinstance(meaning, int):
                weights[meaning] += amount
            else:
                weights += amount * self._coding.row(dict(meaning))
                balance[frozenset(dict(meaning))] += amount
        negligible = 1e-9 * np.abs(amounts).max()
        if any(abs(total) > negligible for total in balance.values()):
            raise InputError(
                f"It names {listing(names)}, and the weights of a column's levels must add up to zero, as "
                "in 'A - B' or '(A + B)/2 - C'."
            )
        weights[np.abs(weights) <= negligible] = 0
        if not weights.any():
            raise InputError("It cancels out, so there is nothing to test.")
        return weights


def _linear(safe: str, n_names: int) -> Floats:
    """The amount of each placeholder in a sum."""

    def value(node: ast.expr) -> Floats:
        """The amounts, and then the constant."""
        match node:
            case ast.Name(key):
                return np.asarray(np.arange(n_names + 1) == int(key[1:]), float)
            case ast.Constant(int() | float() as number):
                return np.append(np.zeros(n_names), float(number))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(left, operator, right):
                first, second = value(left), value(right)
                match operator:
                    case ast.Add():
                        return first + second
                    case ast.Sub():
                        return first - second
                    case ast.Mult() if not first[:-1].any():
                        return np.asarray(first[-1] * second)
                    case ast.Mult() if not second[:-1].any():
                        return np.asarray(first * second[-1])
                    case ast.Div() if not second[:-1].any() and second[-1]:
                        return np.asarray(first / second[-1])
        raise ValueError

    try:
        with np.errstate(all="ignore"):
            amounts = value(ast.parse(re.sub(r" = 0$", "", safe), mode="eval").body)
        if n_names and not amounts[-1] and np.isfinite(amounts).all():
            return amounts[:-1]
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        pass
    raise InputError(
        "It must be a term of the formula, or a sum of levels or coefficients such as '(A + B)/2 - C'. Put a "
        "name with spaces or signs in backticks. A column of numbers has levels only as C(column)."
    )
