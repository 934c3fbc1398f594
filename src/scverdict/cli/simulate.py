"""`scverdict simulate`."""

import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from scverdict.cli.benchmark import DATA_OPTIONS, data_option
from scverdict.cli.parameters import named_options
from scverdict.errors import InputError
from scverdict.options import flag


def _settings(assignments: tuple[str, ...]) -> dict[str, Any]:
    import yaml

    try:
        return {name: yaml.safe_load(value) for name, value in (one.split("=", 1) for one in assignments)}
    except (ValueError, yaml.YAMLError):
        raise InputError("--set takes NAME=VALUE, such as genes=500 or 'batch_cells=[100, 200]'.") from None


@click.command("simulate")
@click.argument("scenario")
@click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Change a setting. Repeatable."
)
@click.option("--suite", metavar="FILE", help="The suite that has SCENARIO, if it is not a built-in one.")
@click.option(
    "--replicate",
    type=click.IntRange(1, 2**31),
    default=1,
    show_default=True,
    metavar="N",
    help="Which replicate.",
)
@named_options("seed", "engine")
@data_option
@named_options(*DATA_OPTIONS)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="simulated.h5ad",
    show_default=True,
    help="A new .h5ad file.",
)
def command(scenario: str, assignments: tuple[str, ...], output: Path, **given: Any) -> None:
    """Write a simulated study, in which the truth is known.

    SCENARIO is a simulator (splatter, donors, li, cell_split, donor_split), or a regime or scenario of a
    suite, such as depth77_zero80_large_2b or paired_3. Each gene's true change is in var["true_log2fc"].
    """
    from scverdict.benchmark.job import simulate_scenario

    if output.suffix != ".h5ad":
        raise InputError(f"-o names the file to write, which must end in .h5ad, unlike {output}.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists. Move it away, or choose another name with -o.")
    study = simulate_scenario(scenario, _settings(assignments), **given)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".scverdict-partial-", dir=output.parent) as scratch:
        study.write_h5ad(Path(scratch, output.name))
        Path(scratch, output.name).replace(output)
    design = [
        flag(name) + ("" if value is True else f" {value}")
        for name, value in study.uns["design"].items()
        if value
    ]
    click.echo(f"Wrote {study.n_obs:,} cells × {study.n_vars:,} genes. To test them:")
    click.echo(f"scverdict test {shlex.quote(str(output))} {' '.join(design)}")
