"""What each part of Mixed is worth on real studies: the replication suite, with one part taken out at a time.

    python benchmarks/mixed_ablation.py --study liu_covid --splits 12

SCVERDICT_SHARED names the folder of reference data.
"""

import logging
import os
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from replication import STUDIES

from scverdict import catalog
from scverdict.benchmark.replication.measures import measures
from scverdict.benchmark.replication.splits import Entrant
from scverdict.core.kernel import use_threads
from scverdict.jobs.replication import has_groups, prepare_any, replicate
from scverdict.options import Options
from scverdict.run.outcome import Settings

#: By name: what is replaced in scverdict.mixed, and by what.
WITHOUT = {
    "nothing": ("conclusion.iter", iter),
    "shared responses": ("conclusion.predicted_responses", lambda effects, *_: [0.0] * len(effects)),
    "shared variances": ("conclusion.with_shared_variances", iter),
    "donors' correlation": ("sharing._donor_correlation", lambda effects, *_: np.zeros((len(effects),) * 2)),
    "its least value": ("sharing.LEAST_CORRELATION", 0),
    "weights by abundance": ("conclusion.REACH", 0),
    "the share unchanged": ("weighting.LEAST_UNCHANGED", 1),
    "its imagined genes": ("weighting.IMAGINED_UNCHANGED", 0),
    "heavy tails": ("moderation.LEAST_DF", 15),
    "lighter tails for like genes": ("moderation.DF_MARGIN", np.inf),
    "the floor in the prior": ("moderation.FLOOR_SHARE", 0),
    "the prior's strata": ("moderation.N_STRATA", 1),
    "kinds of donors": ("moderation.DF_PER_DONOR", np.inf),
    "conditions' scales": ("fitting.rescaled", lambda model, *_: model),
    "the zero's doubt": ("zero._doubt", lambda *_: 0.0),
}


@click.command(help=__doc__)
@click.option("--study", "name", default="liu_covid", type=click.Choice(list(STUDIES)))
@click.option("--donors", multiple=True, type=int, help="A side. By default, the suite's.")
@click.option("--splits", default=12)
@click.option("--first-split", default=0)
def main(name: str, donors: tuple[int, ...], splits: int, first_split: int) -> None:
    logging.disable(logging.WARNING)
    path, given, sizes = STUDIES[name]
    options = Options.parse(
        given | {"donor": "donor", "condition": "group" if "reference" in given else None}
    )
    study, comparisons = prepare_any(Path(os.environ["SCVERDICT_SHARED"]) / "data" / path, options)
    entrants = [Entrant(catalog.DEFAULT, catalog.select([catalog.DEFAULT])[0], Settings())]
    seeds, rows = range(first_split, first_split + splits), {}
    for part, (target, replacement) in WITHOUT.items():
        with use_threads(1), patch(f"scverdict.mixed.{target}", replacement):
            found = replicate(study, comparisons, entrants, donors or sizes, seeds, has_groups(options))
        rows[part] = measures(found)[["confirmed", "same_sign", "null_calls", "true_calls", "fdp"]].mean()
    click.echo(pd.DataFrame(rows).T.rename_axis("without").round(3).to_string())


if __name__ == "__main__":
    main()
