"""Time the pipeline beside the command: pipeline.py DATA condition=group reference=ctrl ...

Run it on an idle machine, once the kernels are compiled.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from scverdict.options import flag

ROOT = Path(__file__).resolve().parents[1]


def measure(name: str, command: list[object], folder: str) -> float:
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    print(f"{name:<10}{seconds:7.1f} s{sum(os.times()[2:4]) - before:7.1f} CPU s", flush=True)
    return seconds


def main(data: str, *assignments: str) -> None:
    study, options = Path(data).resolve(), [one.split("=", 1) for one in assignments]
    command = [sys.executable, "-m", "scverdict", "analyze", study, "-o", "command"]
    command += [f"{flag(name)}={value}" for name, value in options]
    pipeline = [ROOT / "tools" / "nextflow", "run", ROOT, "--input", study, "--outdir", "pipeline"]
    pipeline += [f"--{name}={value}" for name, value in options]
    with TemporaryDirectory() as folder:
        target = 1.3 * measure("command", command, folder) + 20
        measure("pipeline", pipeline, folder)
        measure("resumed", [*pipeline, "-resume"], folder)
        tables = (path.name for path in Path(folder, "command").glob("*.tsv*"))
        same = all(
            Path(folder, "command", name).read_bytes() == Path(folder, "pipeline", name).read_bytes()
            for name in tables
        )
    print(f"{'target':<10}{target:7.1f} s\nThe tables are {'identical' if same else 'DIFFERENT'}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
