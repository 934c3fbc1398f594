"""Running the command line in this process, and reading what it wrote."""

import pandas as pd
from click.testing import CliRunner

from scverdict.cli import main
from scverdict.options import flag

TEXT_COLUMNS = ("cell_type", "contrast", "workflow", "gene", "symbol", "effect_scale", "status")


def arguments(options):
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            words += [flag(name), *([] if item is True else item if isinstance(item, tuple) else [item])]
    return words


def run_command(*words, **options):
    result = CliRunner().invoke(main, list(map(str, [*words, *arguments(options)])), catch_exceptions=False)
    assert "Traceback" not in result.output
    return result


def read_output(path):
    return pd.read_csv(
        path, sep="\t", keep_default_na=False, na_values=[""], dtype=dict.fromkeys(TEXT_COLUMNS, str)
    )
