"""The table of workflows and of the steps that they are made of."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

from scverdict.catalog.records import Step, Workflow
from scverdict.catalog.workflows import BUILT_IN
from scverdict.errors import InputError, unknown

__all__ = ["DEFAULT", "ENTRY_POINT", "FAMILIAR", "Step", "Workflow", "all_workflows", "select"]

DEFAULT = "Mixed"
#: The test that journal reviewers know, which every analysis shows beside its own choice.
FAMILIAR = "Pseudobulk_edgeR_Cov"
ENTRY_POINT = "scverdict.workflows"


@cache
def all_workflows() -> dict[str, Workflow]:
    """The built-in rows, then those of installed plug-ins, by name."""
    rows = list(BUILT_IN)
    for plugin in sorted(entry_points(group=ENTRY_POINT), key=lambda point: point.name):
        for row in plugin.load():
            if any(row.name.casefold() == other.name.casefold() for other in rows):
                raise InputError(f"The plug-in {plugin.name!r} adds a second workflow named {row.name!r}.")
            rows.append(row)
    return {row.name: row for row in rows}


def select(names: Iterable[str]) -> list[Workflow]:
    """The named workflows, in the catalog's order. Case does not matter, and "all" names them all."""
    rows = {name.casefold(): row for name, row in all_workflows().items()}
    wanted = set()
    for name in names:
        if name.casefold() not in (*rows, "all"):
            raise unknown("workflow", name, all_workflows())
        wanted.add(name.casefold())
    return [row for name, row in rows.items() if wanted & {name, "all"}]
