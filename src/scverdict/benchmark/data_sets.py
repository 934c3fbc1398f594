"""From a scenario to its data sets, with the truth held apart from what the workflows get."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from scverdict.arrays import Floats
from scverdict.benchmark.downloads import LAYOUTS
from scverdict.benchmark.simulators import REAL, simulator
from scverdict.benchmark.suite import Scenario
from scverdict.errors import InputError, Skip, listing
from scverdict.options import Options
from scverdict.simulate.labelled import CONTROL
from scverdict.simulate.source import source_of
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import Data, prepare
from scverdict.study.read import RawStudy, input_files, read_counts
from scverdict.study.read.files import local_path
from scverdict.study.study import Study


@dataclass
class RealData:
    """What `--data` and `--metadata` name. Each way of reading it is done once."""

    path: str | Path | None = None
    metadata: str | None = None
    _downloads: dict[str, AnnData] = field(default_factory=dict)
    _counts: dict[tuple[object, ...], RawStudy] = field(default_factory=dict)

    def _path(self, scenario: Scenario) -> str | Path:
        if self.path is None:
            raise InputError(f"{scenario.regime} starts from a real study: name one with --data.")
        return self.path

    def options(self, scenario: Scenario) -> Options:
        return Options.parse(scenario.study | {"metadata": self.metadata})

    def files(self, scenario: Scenario) -> list[Path]:
        if not scenario.needs_data:
            return []
        if scenario.layout is None:
            return input_files(self._path(scenario), self.options(scenario))
        metadata = [local_path(self.metadata)] if self.metadata else []
        return LAYOUTS[scenario.layout].files(local_path(self._path(scenario))) + metadata

    def study(self, scenario: Scenario) -> Data:
        if scenario.layout is None:
            return self._path(scenario)
        if scenario.layout not in self._downloads:
            self._downloads[scenario.layout] = LAYOUTS[scenario.layout].read(local_path(self._path(scenario)))
        return self._downloads[scenario.layout]

    def counts(self, scenario: Scenario) -> RawStudy:
        options = self.options(scenario)
        if (key := (scenario.layout, options.layer, options.estimated_counts)) not in self._counts:
            self._counts[key] = read_counts(self.study(scenario), options)
        return self._counts[key]


@dataclass(frozen=True)
class DataSet:
    study: Study
    comparison: Comparison
    #: Per tested gene; None for a real study.
    truth: Floats | None

    @property
    def genes(self) -> pd.DataFrame:
        return self.study.genes.iloc[self.comparison.gene_rows]


def seed_of(scenario: Scenario, replicate: int, seed: int) -> int:
    digest = hashlib.sha256(f"{seed} {scenario.name} {replicate}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def simulated(scenario: Scenario, seed: int, engine: str, real: RealData) -> AnnData:
    chosen = simulator(scenario.simulator)
    source = [source_of(real.counts(scenario), real.options(scenario))] if chosen.needs_data else []
    study: AnnData = chosen.function(engine)(chosen.settings(scenario.settings), seed, *source)
    if not study.n_vars:
        raise Skip("no gene passes the simulator's filter")
    return study


def design_of(study: AnnData) -> dict[str, Any]:
    """The options that test a simulated study; of several cell types, the first is tested."""
    options: dict[str, Any] = {
        role: role for role in ("donor", "batch") if role in study.obs and study.obs[role].nunique() > 1
    }
    options["cells_are_replicates"] = not options
    if "cell_type" in study.obs and study.obs["cell_type"].nunique() > 1:
        options["subset"] = f"cell_type={study.obs['cell_type'].iloc[0]}"
    return options | {"condition": "group", "reference": CONTROL}


def data_set(scenario: Scenario, seed: int, recipe: str, engine: str, real: RealData) -> DataSet:
    if scenario.simulator == REAL:
        study, comparisons = prepare(
            real.study(scenario), replace(real.options(scenario), recipe=recipe, seed=seed)
        )
        if len(study.outlines) > 1:
            names = listing(f"{one.cell_type}: {one.contrast}" for one in study.outlines)
            raise InputError(f"A regime is one comparison, not {names}. Choose with --subset or --contrast.")
        return DataSet(study, comparisons[0].detached(), None)
    cells = simulated(scenario, seed, engine, real)
    truth = cells.var["true_log2fc"].to_numpy()
    fractional = real.options(scenario).estimated_counts
    # The workflows' seed is the default one: the simulator's would let a method draw the truth again.
    options = Options.parse(
        design_of(cells) | {"recipe": recipe, "min_cells": 1, "estimated_counts": fractional}
    )
    try:
        study, comparisons = prepare(AnnData(cells.X, cells.obs, cells.var[[]]), options)
    except InputError as error:
        raise Skip(str(error)) from error
    # Gathered now, or the first workflow would be charged for it.
    comparison = comparisons[0].detached()
    return DataSet(study, comparison, truth[comparison.gene_rows])
