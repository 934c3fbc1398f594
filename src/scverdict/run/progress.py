"""Telling the user what a run is doing."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from numba.core.event import Event, Listener, register
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from scverdict.study.study import Note

log = logging.getLogger("scverdict")

_LEVELS = {"info": logging.INFO, "failed": logging.ERROR}


def note_line(note: Note) -> str:
    where = ", ".join(filter(None, (note.cell_type, note.contrast, note.workflow)))
    return f"{note.kind.capitalize()}{where and f' ({where})'}: {note.message}"


def log_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        log.log(_LEVELS.get(note.kind, logging.WARNING), "%s", note_line(note))


class _CompileNotice(Listener):
    """numba announces a compilation only where its cache has no kernel."""

    told = False

    def on_start(self, event: Event) -> None:
        if not self.told:
            self.told = True
            log.info("Compiling kernels, which later runs reuse. This can take a minute.")

    def on_end(self, event: Event) -> None:
        pass


register("numba:compile", _CompileNotice())


@contextmanager
def progress(total: int) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal, and nothing elsewhere. Call what it yields as each of `total` steps starts."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        finished = iter(range(total + 1))
        yield lambda description: bar.update(
            task, description=escape(description), completed=next(finished, total)
        )
