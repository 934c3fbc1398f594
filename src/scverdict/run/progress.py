"""Telling the user what a run is doing."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from numba.core.event import Event, Listener, register
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from scverdict.study.study import Note

log = logging.getLogger("scverdict")

_LEVELS = {"info": logging.INFO, "failed": logging.ERROR}
#: How a note gives a share: "3 of 60 samples have fewer than 10 cells: a, b, c."
_SHARE = re.compile(r"(?P<count>[\d,]+) of (?P<total>[\d,]+) (?P<reason>.+?)(: |\.$)")


def note_line(note: Note) -> str:
    where = ", ".join(filter(None, (note.cell_type, note.contrast, note.workflow)))
    return f"{note.kind.capitalize()}{where and f' ({where})'}: {note.message}"


def summarised(notes: Iterable[Note]) -> list[Note]:
    """One note for all that differ only in where they hold, in their "N of M" and in the names they list."""
    alike: dict[tuple[str, str, str], list[Note]] = {}
    for note in notes:
        share = _SHARE.match(note.message) if note.cell_type or note.contrast else None
        alike.setdefault((note.kind, note.workflow, share["reason"] if share else note.message), []).append(
            note
        )
    return [group[0] if len(group) == 1 else _merged(group) for group in alike.values()]


def _merged(notes: list[Note]) -> Note:
    def place(names: set[str], plural: str) -> str:
        return f"{len(names):,} {plural}" if len(names) > 1 else names.pop()

    message = notes[0].message
    if shares := [share for note in notes if (share := _SHARE.match(note.message))]:
        count, total = (
            sum(int(share[part].replace(",", "")) for share in shares) for part in ("count", "total")
        )
        message = f"In all, {count:,} of {total:,} {shares[0]['reason']}."
    return replace(
        notes[0],
        message=message,
        cell_type=place({note.cell_type for note in notes}, "cell types"),
        contrast=place({note.contrast for note in notes}, "contrasts"),
    )


def summary_lines(notes: Iterable[Note]) -> list[str]:
    return list(map(note_line, summarised(notes)))


def log_notes(notes: Iterable[Note]) -> None:
    """In short. The report and run.json have every one."""
    for note in summarised(notes):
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
