"""Time scverdict beside its peers, and write the tables and the plot of docs/evidence/speed.md.

Run it on an idle machine. Name some PARTS to rerun only those.
"""

import logging
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import pandas as pd

PAGE = Path(__file__).resolve().parents[2] / "docs" / "evidence" / "speed.md"
PARTS = ("beside_peers", "interfaces", "atlas", "streaming", "scaling", "shapes", "threads", "workflows")


def markdown(table: pd.DataFrame) -> str:
    rule = ["---" if table[name].str.match(r"[^\d]").any() else "--:" for name in table]
    return "\n".join(f"| {' | '.join(row)} |" for row in (table.columns, rule, *table.to_numpy()))


def write(part: str, tables: list[pd.DataFrame], page: Path = PAGE) -> None:
    """Each table goes under the comment with its part and number, in place of any that is there."""
    text = page.read_text()
    for number, table in enumerate(tables, 1):
        marker = f"<!-- {part} {number} -->\n"
        before, after = text.split(marker)
        rest = re.sub(r"\A(\|.*\n)*", "", after)
        text = f"{before}{marker}{markdown(table)}\n{rest}"
    page.write_text(text)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seed", default=1, help="Of the simulated studies.")
def main(parts: tuple[str, ...], seed: int) -> None:
    if len(parts) == 1:
        logging.disable(logging.WARNING)
        write(parts[0], import_module(parts[0]).measure(seed))
        return
    # Each in a process of its own, since a command's peak memory counts that of the process that starts it.
    for part in parts or PARTS:
        subprocess.run([sys.executable, __file__, part, f"--seed={seed}"], check=True)


if __name__ == "__main__":
    main()
