"""The options of a run, declared once for the command line, Python and the pipeline."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Protocol, TypeVar, get_args, get_origin

from scverdict.errors import InputError, unknown
from scverdict.recipes import RECIPES

Kind = Literal["text", "file", "flag", "integer", "number", "texts", "pairs"]
#: What an option bears on: which cells and design, how they are tested, how results are judged, or planning.
Stage = Literal["study", "test", "analyze", "power"]
STAGES: tuple[Stage, ...] = ("study", "test", "analyze", "power")
_Given = TypeVar("_Given", contravariant=True)
_Kept = TypeVar("_Kept", covariant=True)


class Converted(Protocol[_Given, _Kept]):
    """To a type checker: an option that is given as one type and kept as another."""

    def __get__(self, options: object, owner: object) -> _Kept: ...
    def __set__(self, options: object, value: _Given) -> None: ...


Level = Converted[str | float | None, str | None]
File = Converted[str | os.PathLike[str] | None, str | None]
Texts = Converted[str | Iterable[str], tuple[str, ...]]
Numbers = Converted[float | Iterable[float], tuple[float, ...]]
Pairs = Converted[tuple[str, str] | Iterable[tuple[str, str]], tuple[tuple[str, str], ...]]


def _option(kind: Kind, metavar: str, help: str, stage: Stage = "study", **details: Any) -> Any:
    default = details.pop("default", {"flag": False, "texts": (), "pairs": ()}.get(kind))
    metadata = {"kind": kind, "metavar": metavar, "help": help, "stage": stage, **details}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Values are checked and converted as they are given, and None stands for the default."""

    condition: str | None = _option(
        "text", "COL", "The column of the cell annotations to compare, such as disease or treatment."
    )
    reference: Level = _option(
        "text", "LEVEL", "The level that the others are compared with. A numeric condition needs none."
    )
    contrast: Pairs = _option(
        "pairs", "A B", "Compare A against B, instead of each level against the reference. Repeatable."
    )
    interaction: str | None = _option(
        "text", "COL", "Test whether the effect differs between the levels of this column."
    )
    formula: str | None = _option(
        "text",
        "TEXT",
        "The model, in place of --condition, --covariate and --interaction: '~ group * time + (1 | pool)'.",
    )
    hypothesis: Texts = _option(
        "texts", "TEXT", "A term to test jointly, or a sum of levels such as '(A + B)/2 - C'. Repeatable."
    )
    one_vs_rest: bool = _option(
        "flag", "", "Compare each level of the condition with the mean of the others: marker genes."
    )
    donor: str | None = _option("text", "COL", "The independent unit: person, animal or culture.")
    sample: str | None = _option(
        "text", "COL", "The library or visit, where a donor has several in one condition."
    )
    donors_within: str | None = _option(
        "text", "COL", "The donors' labels start again in each level of this column, so they are not paired."
    )
    batch: str | None = _option(
        "text", "COL", "A technical group. Without --donor, each batch is taken as one donor."
    )
    cells_are_replicates: bool = _option(
        "flag", "", "For data without donors or batches. The results are exploratory."
    )
    cell_type: str | None = _option("text", "COL", "Run one analysis per level of this column.")
    covariate: Texts = _option(
        "texts", "COL", "Adjust for this column: continuous if numeric, else categorical. Repeatable."
    )
    metadata: File = _option("file", "FILE", "A table per cell or per sample, joined by name.")
    layer: str | None = _option("text", "NAME", "Where the counts are, if several matrices could be.")
    genome: str | None = _option("text", "NAME", "The genome to test, where the counts have several; or all.")
    estimated_counts: bool = _option(
        "flag", "", "Accept fractional counts, as from ambient RNA correction or salmon."
    )
    cell_counts: str | None = _option(
        "text", "COL", "The rows are already sums, and this column has their numbers of cells."
    )
    subset: Texts = _option("texts", "COL=VALUE", "Keep only these cells. Repeatable.")
    exclude: Texts = _option("texts", "COL=VALUE", "Leave out these cells. Repeatable.")
    min_cells: int = _option(
        "integer", "N", "Leave out a sample with fewer cells of a cell type.", default=10, least=1
    )
    min_counts: int | None = _option(
        "integer", "N", "Leave out barcodes with fewer counts, such as empty droplets.", least=0
    )
    max_mito: float | None = _option(
        "number", "PERCENT", "Leave out cells with more of their counts in MT- genes.", least=0, most=100
    )
    skip_check: tuple[str, ...] = _option(
        "texts",
        "NAME",
        "Go on where this check mistakes a sound study. Repeatable.",
        choices=("copies", "leftovers", "pairing", "spellings", "outliers"),
    )
    recipe: str = _option(
        "text",
        "NAME",
        "Use methods in the usual way (standard), or as Nguyen 2023 (paper) or Li 2023 did.",
        default="standard",
        choices=tuple(RECIPES),
    )
    seed: int = _option("integer", "N", "Seed of all that is random.", default=0, least=0)
    workflow: Texts = _option(
        "texts", "NAME", "A workflow to run, as 'scverdict workflows' names it, or all. Repeatable.", "test"
    )
    fdr: float = _option(
        "number",
        "RATE",
        "Call the genes with a q-value below this.",
        "test",
        default=0.05,
        least=1e-12,
        most=0.5,
    )
    min_log2fc: float = _option(
        "number",
        "SIZE",
        "Test for a log2 fold change beyond this size.",
        "test",
        default=0.0,
        least=0,
        most=20,
    )
    no_sharing: bool = _option("flag", "", "Let Mixed test each cell type on its own evidence alone.", "test")
    reference_genes: File = _option("file", "FILE", "Genes that Mixed takes as unchanged, such as spike-ins.")
    engine: str = _option(
        "text",
        "NAME",
        "Use the fast native code, or the original R packages.",
        "test",
        default="native",
        choices=("native", "r"),
    )
    threads: int | None = _option("integer", "N", "Threads to use; by default, all cores.", "test", least=1)
    use: str | None = _option(
        "text", "NAME", "Report this workflow, instead of the one that the audition would choose.", "analyze"
    )
    known_genes: File = _option("file", "FILE", "Genes that are expected to change.", "analyze")
    gene_sets: File = _option(
        "file",
        "FILE",
        "A GMT file, a table of source, target and weight, or one of hallmark, reactome, wikipathways, go.",
        "analyze",
    )
    bulk: File = _option("file", "FILE", "Bulk results or counts to compare with.", "analyze")
    fold_change: Numbers = _option(
        "texts",
        "FOLD",
        "Find the donors needed for this change, such as 1.5. Repeatable.",
        "power",
        least=1.01,
        most=1000,
    )

    def __post_init__(self) -> None:
        for name, about in declared_options().items():
            value = getattr(self, name)
            object.__setattr__(
                self, name, about["default"] if value is None else _convert(name, value, about)
            )

    @classmethod
    def parse(cls, given: Mapping[str, Any], stages: Iterable[Stage] = STAGES) -> "Options":
        declared = declared_options(stages)
        for name in given.keys() - declared.keys():
            raise unknown("option", name, declared)
        return cls(**given)


def declared_options(stages: Iterable[Stage] = STAGES) -> dict[str, Mapping[str, Any]]:
    """By name, each option's kind, metavar, help, stage, default, type and any choices or bounds."""
    return {
        option.name: {**option.metadata, "default": option.default, "type": _given(option.type)}
        for option in fields(Options)
        if option.metadata["stage"] in stages
    }


def _given(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Converted else annotation


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")


def _convert(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    match about["kind"]:
        case "flag":
            if str(value).lower() not in ("true", "false"):
                raise InputError(f"{flag(name)} is true or false, not {value!r}.")
            return str(value).lower() == "true"
        case "integer" | "number":
            return _number(name, value, about)
        case "texts" if "least" in about:
            return tuple(dict.fromkeys(_number(name, one, about) for one in _several(value)))
        case "texts":
            return tuple(dict.fromkeys(_text(name, one, about) for one in _several(value)))
        case "pairs":
            items = _several(value)
            pairs = items if all(_several(item) != [item] for item in items) else [items]
            if any(len(_several(pair)) != 2 for pair in pairs):
                raise InputError(f"{flag(name)} takes two levels, A and B, for A against B.")
            return tuple(dict.fromkeys((str(first), str(second)) for first, second in pairs))
        case "file":
            if not isinstance(value, str | os.PathLike):
                raise InputError(f"{flag(name)} takes the path of a file, not a {type(value).__name__}.")
            return os.fspath(value)
    return _text(name, value, about)


def _text(name: str, value: Any, about: Mapping[str, Any]) -> str:
    if "choices" not in about:
        return str(value)
    if str(value).lower() not in about["choices"]:
        raise unknown(name, str(value), about["choices"])
    return str(value).lower()


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _number(name: str, value: Any, about: Mapping[str, Any]) -> float:
    whole = about["kind"] == "integer"
    least, most = about["least"], about.get("most", float("inf"))
    try:
        number = int(str(value)) if whole else float(value)
    except ValueError:
        number = float("nan")
    if not least <= number <= most:
        bounds = f"from {least} to {most}" if "most" in about else f"of at least {least}"
        noun = "whole number" if whole else "number"
        raise InputError(f"{flag(name)} takes a {noun} {bounds}, not {value!r}.")
    return number
