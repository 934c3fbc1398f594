"""What each regime of a benchmark is."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from scverdict.benchmark.report.meanings import SETTINGS, SIMULATORS
from scverdict.benchmark.simulators import REAL, simulator
from scverdict.benchmark.suite import Scenario
from scverdict.report.blocks import Table
from scverdict.report.words import joined

#: Shown even where a regime leaves them at their defaults.
_ALWAYS = ("design", "control_donors", "case_donors", "de_share", "log2fc")


def definitions(scenarios: Sequence[Scenario]) -> Table:
    rows = []
    terms: dict[str, str] = {}
    for regime in dict.fromkeys(one.regime for one in scenarios):
        own = [one for one in scenarios if one.regime == regime]
        settings = dict(_settings(own))
        terms |= {name: SETTINGS[name] for name in settings if name in SETTINGS}
        text = "; ".join(f"{name} {values}" for name, values in settings.items())
        rows.append((regime, own[0].simulator, sum(one.replicates for one in own), text))
    table = pd.DataFrame(rows, columns=["Regime", "Made by", "Data sets", "Settings"])
    makers = {name: text for name, text in SIMULATORS.items() if (table["Made by"] == name).any()}
    return Table(
        table, "A regime is one kind of study. Other settings are at their defaults.", 30, makers | terms
    )


def _settings(scenarios: list[Scenario]) -> Iterator[tuple[str, str]]:
    """Each setting that the regime states, with its values."""
    stated: list[dict[str, Any]] = [one.study for one in scenarios]
    if scenarios[0].simulator != REAL:
        full = [vars(simulator(one.simulator).settings(one.settings)) for one in scenarios]
        names = {*_ALWAYS, *(name for one in scenarios for name in one.settings)}
        stated = [{name: value for name, value in one.items() if name in names} for one in full]
    for name in dict.fromkeys(name for one in stated for name in one):
        yield name, joined(dict.fromkeys(str(one[name]) for one in stated if name in one), 8)
