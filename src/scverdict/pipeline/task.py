"""What every task is given, and what it hands back. The other side is workflows/support/tasks.nf."""

import json
import multiprocessing
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from scverdict.errors import InputError, NeedsMemory
from scverdict.study.read.spool import Spool

#: For Nextflow to read. `refusal` ends the run with that message, `say` is shown, and a task that has
#: `failed` in part is not cached.
Receipt = dict[str, Any]

OUT = Path("out")
MORE_MEMORY = "If it lacked memory, raise --max_memory or the process's `memory`, and run again with -resume."
LOST = f"Its task died on every attempt; the trace in pipeline_info has its folder. {MORE_MEMORY}"


@dataclass(frozen=True)
class Task:
    job: dict[str, Any]
    threads: int
    memory: int  #: in bytes
    last_attempt: bool

    def lack_of_memory(self, error: Exception) -> str:
        detail = str(error) or "An allocation failed"
        return f"Out of memory with {self.memory / 2**30:.1f} GB. {detail}. {MORE_MEMORY}"

    def keep(self, path: Path, compute: Callable[[], Any], failure: Callable[[str], Any]) -> bool:
        """Save one result of the task, and say whether it failed: its `status` says so.

        A crash or a lack of memory ends the task, for Nextflow to retry it with more. On the last attempt
        each result is computed in a process of its own, so that `failure(reason)` replaces that one alone.
        """

        def keep_result(result: Any) -> bool:
            save(result, path)
            return getattr(result, "status", "ok") == "failed"

        if not self.last_attempt:
            return keep_result(compute())

        context = multiprocessing.get_context("fork")
        answer = context.SimpleQueue()

        def work() -> None:
            try:
                result = compute()
            except (NeedsMemory, MemoryError) as error:
                result = failure(self.lack_of_memory(error))
            answer.put(keep_result(result))

        child = context.Process(target=work)
        child.start()
        child.join()
        if answer.empty():
            return keep_result(failure(f"Its process died with status {child.exitcode}. {MORE_MEMORY}"))
        return bool(answer.get())


def task_name(text: str) -> str:
    """It reaches a scheduler's script, and a plug-in or a suite may name things anything."""
    return re.sub(r"[^\w.=-]", "_", text, flags=re.ASCII)


def save(value: object, path: Path) -> None:
    """Pickles only pass between tasks of one run, which all have the same code. Spooled counts lie beside."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: object) -> object:
            return item.store(path.with_suffix(".counts")) if isinstance(item, Spool) else None

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)


def load(path: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, state: Any) -> Spool:
            return Spool.stored(path.with_suffix(".counts"), state)

    with path.open("rb") as file:
        return Unpickler(file).load()


def numbered(*folders: Path) -> Iterator[tuple[int, Path]]:
    """Files by the number that starts their name: for a study, the position of their comparison."""
    files = (path for folder in folders for path in folder.glob("*.pickle"))
    yield from sorted((int(path.name.partition(".")[0]), path) for path in files)


def as_command(work: Callable[[Task], Receipt]) -> click.Command:
    """A script that reads its job from stdin, writes its files into out/, and leaves receipt.json."""

    @click.command(help=work.__doc__)
    @click.option("--threads", type=int, required=True)
    @click.option("--memory", type=int, required=True, metavar="BYTES")
    @click.option("--last-attempt", is_flag=True)
    def command(**allocation: Any) -> None:
        task = Task(json.load(sys.stdin), **allocation)
        OUT.mkdir(exist_ok=True)
        try:
            receipt = work(task)
        except InputError as error:
            # As a task error, the message would be retried, and then buried in Nextflow's report.
            receipt = {"refusal": str(error)}
        except (NeedsMemory, MemoryError) as error:
            if not task.last_attempt:
                raise click.ClickException(task.lack_of_memory(error)) from error
            receipt = {"refusal": f"{work.__name__}: {task.lack_of_memory(error)}"}
        (OUT / "ended").touch()  # an object store has no empty folders
        Path("receipt.json").write_text(json.dumps(receipt))

    return command
