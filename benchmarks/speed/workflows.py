"""Every native workflow at each size, and the slow corrections beside their R originals."""

import json
import math
import sys
import tempfile
import time

import pandas as pd
from beside_peers import Peers
from clock import command, rounded
from sizes import OPTIONS, SIZES, study, study_file

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.run.execute import run_shared, run_workflow
from scverdict.run.outcome import Settings
from scverdict.run.plan import branches
from scverdict.study.prepare import prepare

BRANCHES = branches(
    row for row in catalog.all_workflows().values() if not any(step.needs for step in row.steps)
)
SLOW_CORRECTIONS = ("ZINB-WaVE", "MNN", "scMerge", "Seurat", "RISC")


def _run(number: int, size: str, seed: int, engine: str = "native") -> dict[str, float]:
    """The CPU seconds of a branch's workflows, and the CPU and wall seconds of its shared step."""
    branch, settings = BRANCHES[number], Settings(engine=engine)
    with use_threads(None if size == "L" else 1):
        comparison = prepare(study_file(*SIZES[size], seed), Options.parse(OPTIONS))[1][0].detached()
        start = time.perf_counter()
        shared = run_shared(comparison, branch, settings)
        seconds = {"cpu": shared.cpu_seconds, "wall": time.perf_counter() - start}
        if shared.status != "ok":
            raise RuntimeError(shared.reason)
        for row in branch.workflows if engine == "native" else ():
            # A term that differs from cell to cell leaves nothing to compress, and L would take ten minutes.
            if size == "L" and row.detection_rate:
                seconds[row.name] = math.nan
                continue
            outcome = run_workflow(comparison, row, shared, settings)
            if outcome.status != "ok":
                raise RuntimeError(outcome.reason)
            seconds[row.name] = outcome.cpu_seconds
    return seconds


def _original_seconds(number: int, seed: int) -> float:
    step = BRANCHES[number].step
    if step.r_function:
        return _run(number, "S", seed, "r")["cpu"]
    with tempfile.TemporaryDirectory() as folder:
        return Peers(study(*SIZES["S"], seed), folder).seconds(f"R {step.name}", step.name, 1e9)[0]


def measure(seed: int) -> list[pd.DataFrame]:
    every, corrections = {}, []
    for number, branch in enumerate(BRANCHES):
        _run(number, "S", seed)
        # In a process of its own, for its peak memory.
        large = command(sys.executable, __file__, number, seed)
        times = {size: _run(number, size, seed) for size in "SM"} | {
            "L": json.loads(large.output.splitlines()[-1])
        }
        print(times, large.gigabytes, flush=True)
        every |= {
            row.name: {size: rounded(times[size][row.name]) for size in times} for row in branch.workflows
        }
        if branch.step and branch.step.name in SLOW_CORRECTIONS:
            ours, theirs = times["S"]["cpu"], _original_seconds(number, seed)
            corrections.append(
                {
                    "Correction": branch.step.name,
                    "Seconds at S": rounded(ours),
                    "R's seconds": rounded(theirs),
                    "Times faster": rounded(theirs / ours),
                    "Minutes at L": rounded(times["L"]["wall"] / 60),
                    "GB at L": rounded(large.gigabytes),
                }
            )
    return [pd.DataFrame(corrections), pd.DataFrame(every).T.reset_index(names="Workflow")]


if __name__ == "__main__":
    print(json.dumps(_run(int(sys.argv[1]), "L", int(sys.argv[2]))))
