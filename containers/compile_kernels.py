"""Run every workflow once on a small study, and keep the compiled kernels in the folder given."""

import os
import shutil
import sys

import scverdict
from scverdict.benchmark.job import simulate_scenario

settings = {"design": "paired", "control_donors": 4, "case_donors": 4, "cells": 30, "genes": 200}
study = simulate_scenario("donors", settings)
design = {"condition": "group", "reference": "control", "donor": "donor"}
analysis = scverdict.analyze(study, **design)
for recipe in ("standard", "paper"):
    scverdict.test(study, **design, workflow="all", recipe=recipe)
# Formats store counts in different types, and the passes over the input are compiled for each.
for dtype in ("float32", "float64", "int32", "int64"):
    study.X = study.X.astype(dtype)
    scverdict.test(study, **design)
# Summed input has kernels of its own.
scverdict.test(analysis.samples, **design)

shutil.copytree(os.environ["NUMBA_CACHE_DIR"], sys.argv[1], dirs_exist_ok=True)
