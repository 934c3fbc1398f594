"""click parameters, made from the one declaration of the options."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from scverdict.options import Stage, declared_options, flag

Function = TypeVar("Function", bound=Callable[..., Any])

ABOUT_DATA = (
    "DATA holds raw counts: an .h5ad, Zarr, Cell Ranger, loom or R file, a Matrix Market folder, a table, or "
    "a sample sheet that lists several. A study needs --condition and --donor, and most need --reference."
)


def _outdir(context: click.Context, _: click.Parameter, given: Path | None) -> Path:
    """Each command has its own default, since a run replaces all that an earlier one left in its folder."""
    name = context.command.name
    return given or Path("results" if name == "analyze" else f"results-{name}")


outdir_option = click.option(
    "-o",
    "--outdir",
    type=click.Path(path_type=Path),
    callback=_outdir,
    help="The output folder; by default results for analyze, and results-COMMAND for the others.",
)


def named_options(*names: str) -> Callable[[Function], Function]:
    """Values stay text, for `Options.parse` to check."""

    def decorate(function: Function) -> Function:
        for name in reversed(names):
            function = click.option(flag(name), **_settings(declared_options()[name]))(function)
        return function

    return decorate


def study_options(*stages: Stage) -> Callable[[Function], Function]:
    """DATA and the options of these stages."""
    return lambda function: click.argument("data")(named_options(*declared_options(stages))(function))


def _settings(about: Mapping[str, Any]) -> dict[str, Any]:
    if about["kind"] == "flag":
        return {"help": about["help"], "is_flag": True}
    has_default = about["default"] not in (None, ())
    return {
        "help": f"{about['help']}  [default: {about['default']}]" if has_default else about["help"],
        "metavar": "|".join(about.get("choices", [about["metavar"]])),
        "multiple": about["kind"] in ("texts", "pairs"),
        "nargs": 2 if about["kind"] == "pairs" else 1,
    }
