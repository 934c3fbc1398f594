"""A model formula as data. formulaic expands its operators, and nothing in it is ever evaluated."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scverdict.errors import InputError, listing
from scverdict.study.design.words import NUMBER, quoted, with_placeholders

#: Each transform's arguments, after the column.
TRANSFORMS = {"C": (), "bs": ("df", "knots", "degree"), "poly": ("degree",), "log": (), "scale": ()}
#: Each `*` may double the number of terms.
_MOST_PRODUCTS = 8
_SYNTAX = re.compile(
    rf"(?:{'|'.join(TRANSFORMS)})(?=\s*\()|(?:df|knots|degree)(?=\s*=)|%in%|{NUMBER.pattern}"
)
_FUNCTION = re.compile(r"([^\W\d][\w.]*)\s*\(")
_CALL = re.compile(rf"\b(?:{'|'.join(TRANSFORMS)}) \(")
_RANDOM = re.compile(r"\(([^()|]*)\|([^()|]*)\)")


@dataclass(frozen=True)
class Transform:
    #: One of `TRANSFORMS`, or "+" for adding the constant `shift`.
    function: str
    arguments: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Factor:
    """A column, as it is or transformed."""

    column: str
    #: The innermost first.
    transforms: tuple[Transform, ...] = ()

    @property
    def name(self) -> str:
        text = quoted(self.column)
        for step in self.transforms:
            if step.function == "+":
                text = f"{text} + {step.arguments[0][1]}"
            else:
                arguments = "".join(f", {key}={value}" for key, value in step.arguments)
                text = f"{step.function}({text}{arguments})"
        return text

    @property
    def as_labels(self) -> bool:
        return self.transforms == (Transform("C"),)


Term = tuple[Factor, ...]


def term_name(term: Term) -> str:
    return ":".join(factor.name for factor in term)


@dataclass(frozen=True)
class Formula:
    #: Beside the intercept, which every model has.
    terms: tuple[Term, ...]
    #: As the user wrote them: the term that varies (empty for the intercept), and what it varies between.
    random: tuple[tuple[Term, Term], ...] = ()

    @property
    def factors(self) -> list[Factor]:
        """Those that are read as their values say."""
        terms = (*self.terms, *(term for term, _ in self.random))
        return list(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def columns(self) -> list[str]:
        groupings = (factor for _, grouping in self.random for factor in grouping)
        return list(dict.fromkeys(factor.column for factor in (*self.factors, *groupings)))


def shorthand(condition: str, interaction: str | None, covariates: Sequence[str]) -> Formula:
    """condition * interaction + covariates."""
    terms = [(condition,), *([(interaction,), (condition, interaction)] if interaction else [])]
    terms += [(name,) for name in covariates]
    return Formula(tuple(tuple(map(Factor, term)) for term in dict.fromkeys(terms)))


def parse_formula(text: str, columns: Collection[str], find: Callable[[str], str]) -> Formula:
    """`find` gives the column that a word stands for, or raises."""

    def find_column(word: str) -> str:
        if word in _FUNCTION.findall(text):
            raise InputError(f"{word!r} is not a transform that a formula takes: {listing(TRANSFORMS)}.")
        return find(word)

    try:
        safe, names = with_placeholders(text, columns, lambda at: _SYNTAX.match(text, at), find_column)
        return _parsed(safe.removeprefix("~"), names)
    except InputError as error:
        raise InputError(f"In --formula {text[:200]!r}: {error}") from None


def _parsed(safe: str, names: list[str]) -> Formula:
    if "~" in safe:
        raise InputError("Nothing may stand before the ~, since the response is each gene.")
    if len(re.findall(r"\*\*|[*^]", safe)) > _MOST_PRODUCTS or re.search(r"(\^|\*\*) (?![123]( |$))", safe):
        raise InputError(f"It may have {_MOST_PRODUCTS} products, and powers up to 3.")
    factors = {f"v{index}": Factor(name) for index, name in enumerate(names)}
    while call := _CALL.search(safe):
        end = _closing(safe, call.end())
        factors[key := f"v{len(factors)}"] = _transformed(safe[call.start() : end], factors)
        safe = f"{safe[: call.start()]}{key}{safe[end:]}"
    random: list[tuple[Term, Term]] = []
    for effects, groupings in _RANDOM.findall(safe):
        for grouping in filter(None, _expanded(groupings, factors)):
            plain = tuple(Factor(factor.column) for factor in grouping)
            random += [(term, plain) for term in _expanded(effects, factors)]
    if re.search(r"[^+\s]\s*\([^()|]*\||\|[^()|]*\)\s*[^-+\s]", safe):
        raise InputError("Add a random term to the others with +, as in ~ group + (1 | pool).")
    terms = tuple(filter(None, _expanded(_RANDOM.sub("1", safe), factors)))
    if not terms:
        raise InputError("It has no term to test.")
    return Formula(terms, tuple(random))


def _closing(text: str, start: int) -> int:
    depth = 1
    for at in range(start, len(text)):
        depth += (text[at] == "(") - (text[at] == ")")
        if not depth:
            return at + 1
    raise InputError("A bracket is not closed.")


def _expanded(safe: str, factors: dict[str, Factor]) -> Iterator[Term]:
    """Its terms, of which the intercept is the empty one."""
    from formulaic import Formula as Parsed
    from formulaic.errors import FormulaicError

    unreadable = InputError(
        "It cannot be read. Join columns with +, * and :, put a random term in brackets, as in "
        "(1 | pool), and a name with spaces or signs in backticks."
    )
    if re.search(r"[|,=\[\]]", safe):
        raise unreadable
    try:
        terms = [[factor.expr for factor in term.factors] for term in Parsed(safe)]
    except (FormulaicError, SyntaxError, TypeError, RecursionError):
        raise unreadable from None
    for term in terms:
        if term != ["1"] and not factors.keys() >= set(term):
            raise unreadable
        yield tuple(dict.fromkeys(factors[key] for key in term if key != "1"))


def _transformed(call: str, factors: dict[str, Factor]) -> Factor:
    def read(node: ast.expr) -> Factor:
        match node:
            case ast.Name(key):
                return factors[key]
            case ast.BinOp(inner, ast.Add(), ast.Constant(shift)):
                step = Transform("+", (("shift", shift),))
            case ast.Call(ast.Name(function), [inner, *more], keywords) if function in TRANSFORMS:
                names = TRANSFORMS[function]
                given = dict(zip(names[: len(more)], more, strict=True))
                given |= {str(keyword.arg): keyword.value for keyword in keywords}
                step = Transform(
                    function, tuple(_argument(name, given.pop(name)) for name in names if name in given)
                )
                if given:
                    raise ValueError
            case _:
                raise ValueError
        factor = read(inner)
        functions = [one.function for one in factor.transforms]
        if {"C", "bs", "poly"} & set(functions) or (functions and step.function == "C"):
            raise ValueError
        return Factor(factor.column, (*factor.transforms, step))

    try:
        return read(ast.parse(call, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        raise InputError(
            f"{call.split()[0]}(…) cannot be read. The forms are C(day), bs(day, df=4), "
            "bs(day, knots=[2, 5]), poly(day, 2), log(dose), log(dose + 1) and scale(age). --reference "
            "chooses a factor's baseline."
        ) from None


def _argument(name: str, node: ast.expr) -> tuple[str, Any]:
    value = ast.literal_eval(node)
    if name == "knots":
        return name, tuple(map(float, value if isinstance(value, list | tuple) else [value]))
    if not isinstance(value, int) or not 1 <= value <= 100:
        raise ValueError
    return name, value
