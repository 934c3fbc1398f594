"""The package's shape: its folders, and its public functions."""

import ast
import inspect
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import scverdict
from scverdict.options import declared_options

PACKAGE = Path(scverdict.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "scverdict" and len(name) > 1)


def test_folders_import_one_way():
    """Imports inside functions, and those for type checkers, count too."""
    needs = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        needs[own] |= set(imported(path)) - {own}
    order = list(TopologicalSorter(needs).static_order())  # a cycle raises
    assert order.index("stats") < order.index("study") < order.index("run") < order.index("jobs")
    assert needs["core"] <= {"arrays", "errors"}


@pytest.mark.parametrize("function", [scverdict.analyze, scverdict.check, scverdict.test, scverdict.power])
def test_the_functions_have_named_and_typed_parameters(function):
    data, *keywords = inspect.signature(function).parameters.values()
    assert data.name == "data"
    assert {one.name for one in keywords} >= declared_options(["study"]).keys()
    assert all(one.kind is one.KEYWORD_ONLY and one.annotation is not one.empty for one in keywords)
    assert "hypothesis\n    A term to test" in function.__doc__
