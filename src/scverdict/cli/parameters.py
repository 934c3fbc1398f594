"""click parameters, made from the one declaration of the options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from scverdict.options import Stage, declared_options, flag

Function = TypeVar("Function", bound=Callable[..., Any])

outdir_option = click.option(
    "-o",
    "--outdir",
    type=click.Path(path_type=Path),
    default="results",
    show_default=True,
    help="The output folder.",
)


def study_options(*stages: Stage) -> Callable[[Function], Function]:
    """DATA and the options of these stages. Values stay text, for `Options.parse` to check."""

    def decorate(function: Function) -> Function:
        for name, about in reversed(declared_options(stages).items()):
            kind = about["kind"]
            default = (
                ""
                if about["default"] in (None, ()) or about["default"] is False
                else f"  [default: {about['default']}]"
            )
            details: dict[str, Any] = (
                {"is_flag": True}
                if kind == "flag"
                else {
                    "metavar": "|".join(about.get("choices", [about["metavar"]])),
                    "multiple": kind in ("texts", "pairs"),
                    "nargs": 2 if kind == "pairs" else 1,
                }
            )
            function = click.option(flag(name), help=about["help"] + default, **details)(function)
        return click.argument("data")(function)

    return decorate
