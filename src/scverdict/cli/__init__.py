"""The command line. Commands import the package's heavy parts only when they run."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from scverdict.cli.running import tell_user

_ALLOCATIONS_PER_COLLECTION = 50_000
_COMMANDS = ("analyze", "test", "check", "meta", "benchmark", "simulate", "power", "workflows")


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """As a program. Searching the libraries' objects for garbage would take a fifth of a small run."""
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)
        return super().__call__(*arguments, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"scverdict.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        with tell_user():
            return super().invoke(ctx)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="scverdict")
def main() -> None:
    """Differential expression in single-cell RNA-seq across batches and donors."""
