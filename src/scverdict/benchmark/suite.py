"""Reading a suite: a YAML file of regimes, each of which expands into scenarios."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from scverdict.benchmark.downloads import LAYOUTS
from scverdict.benchmark.simulators import REAL, simulator
from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options, declared_options
from scverdict.study.read.files import local_path

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "suites").glob("*.yaml"))}
SIZES = ("quick", "full")
MOST_DATA_SETS = 100_000
#: What a scenario can say of a real study. The other options hold for a whole run, or name a file.
STUDY_OPTIONS = [name for name in declared_options(["study"]) if name not in ("recipe", "seed", "metadata")]

_SUITE_KEYS = {
    "description": str,
    "recipe": str,
    "workflows": list,
    "without": list,
    "defaults": dict,
    "regimes": list,
}
_SIZED_KEYS = {"settings": dict, "grid": dict, "vary": list, "replicates": int}
_REGIME_KEYS = {
    "name": str,
    "simulator": str,
    "layout": str,
    "study": dict,
    "quick": dict | bool,
    **_SIZED_KEYS,
}


@dataclass(frozen=True)
class Scenario:
    """One setting of one simulator. Its name and the run's seed decide its random numbers."""

    name: str
    regime: str
    simulator: str
    settings: dict[str, Any] = field(default_factory=dict)
    #: The settings that tell it from the other scenarios of its regime.
    varied: dict[str, Any] = field(default_factory=dict)
    replicates: int = 1
    #: For real data: the options that select its cells and give its design, and the layout of a download.
    study: dict[str, Any] = field(default_factory=dict)
    layout: str | None = None

    @property
    def needs_data(self) -> bool:
        return self.simulator == REAL or simulator(self.simulator).needs_data


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    recipe: str
    workflows: list[str]
    without: list[str]
    scenarios: list[Scenario]


def read_suite(source: str | Path, size: str = "full") -> Suite:
    """`source` is a built-in suite's name or a file."""
    if size not in SIZES:
        raise unknown("size", size, SIZES)
    if str(source) not in BUILT_IN and not Path(source).suffix:
        raise InputError(f"{unknown('suite', str(source), BUILT_IN)} Or give the path of a .yaml file.")
    path = BUILT_IN.get(str(source)) or local_path(source)
    try:
        content = _checked(yaml.safe_load(path.read_bytes()), _SUITE_KEYS, "the suite")
        defaults = _checked(content.get("defaults", {}), _REGIME_KEYS, "defaults")
        regimes = [
            _merged(defaults, _checked(one, _REGIME_KEYS, "a regime")) for one in content.get("regimes", [])
        ]
        scenarios = [scenario for regime in regimes for scenario in _scenarios(regime, size)]
        if not scenarios:
            raise InputError(f"It has no regimes at the {size} size.")
        for names in (
            pd.Index([regime["name"] for regime in regimes]),
            pd.Index([one.name for one in scenarios]),
        ):
            if not names.is_unique:
                raise InputError(f"{listing(names[names.duplicated()])} is there twice.")
        recipe = Options.parse({"recipe": content.get("recipe")}).recipe
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"In the suite {str(source)!r}: {error}") from None
    workflows, without = (list(map(str, content.get(key, []))) for key in ("workflows", "without"))
    return Suite(
        Path(source).stem,
        content.get("description", "").strip(),
        recipe,
        workflows or ["all"],
        without,
        scenarios,
    )


def _checked(content: Any, keys: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise InputError(f"Write {what} as a mapping with some of the keys {listing(keys)}.")
    for key, value in content.items():
        if key not in keys:
            raise unknown("key", str(key), keys)
        if not isinstance(value, keys[key]):
            kind = {str: "text", list: "a list", int: "a whole number"}.get(keys[key], "a mapping")
            raise InputError(f"{key!r} takes {kind}, not a value of type {type(value).__name__}.")
    return content


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`settings` and `study` merge key by key; any other key is replaced whole."""
    return base | changes | {key: base.get(key, {}) | changes.get(key, {}) for key in ("settings", "study")}


def _scenarios(regime: dict[str, Any], size: str) -> Iterator[Scenario]:
    name, quick = regime.get("name", ""), regime.get("quick", True)
    if not re.fullmatch(r"\w[\w.+-]*", name) or "simulator" not in regime:
        raise InputError(
            f"Each regime needs a simulator, and a name of letters, digits and _.+- (not {name!r})."
        )
    if size == "quick" and isinstance(quick, dict):
        regime = _merged(regime, _checked(quick, _SIZED_KEYS, "quick"))
    elif size == "quick" and not quick:
        return
    grid, vary, replicates = regime.get("grid", {}), regime.get("vary") or [{}], regime.get("replicates", 1)
    if not all(isinstance(values, list) and values for values in grid.values()):
        raise InputError(f"In {name}, each setting of the grid takes a list of values.")
    if not all(isinstance(changes, dict) for changes in vary):
        raise InputError(f"In {name}, vary takes a list of mappings of settings.")
    if not 1 <= replicates * len(vary) * math.prod(map(len, grid.values())) <= MOST_DATA_SETS:
        raise InputError(f"{name} must come to between 1 and {MOST_DATA_SETS:,} data sets.")
    for changes, values in product(vary, product(*grid.values())):
        varied = changes | dict(zip(grid, values, strict=True))
        settings = regime["settings"] | varied
        _check_scenario(regime, settings)
        parts = [
            f"{key}={'+'.join(map(str, value)) if isinstance(value, list) else value}"
            for key, value in varied.items()
        ]
        yield Scenario(
            "/".join([name, *parts]),
            name,
            regime["simulator"],
            settings,
            varied,
            replicates,
            regime["study"],
            regime.get("layout"),
        )


def _check_scenario(regime: dict[str, Any], settings: dict[str, Any]) -> None:
    if regime["simulator"] != REAL:
        simulator(regime["simulator"]).settings(settings)
    elif settings:
        raise InputError(f"{regime['name']} takes a study as it is, so it can have no settings.")
    if "layout" in regime and regime["layout"] not in LAYOUTS:
        raise unknown("layout", regime["layout"], LAYOUTS)
    for option in regime["study"].keys() - STUDY_OPTIONS:
        raise unknown("study option", str(option), sorted(STUDY_OPTIONS))
    Options.parse(regime["study"])
