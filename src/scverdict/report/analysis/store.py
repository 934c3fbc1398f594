"""The data behind the page's gene explorer, in the pieces that `assets/explorer/study.js` reads.

    study      JSON: the genes, the cell types with their samples, and the comparisons.
    results/K  Comparison K's rows of genes.tsv, rounded as the page shows them. A column is a 32-bit code
               per row, stored as four runs of one byte each, which compress far better.
    lines/K    Its called genes, and as many others as there is room for, as the text of genes.tsv.
    values/B   A block of genes. Per gene and cell type: two bytes that bound its log2(1 + CPM), and a
               byte per sample that places the sample between those.

Genes are numbered by their best rank in any comparison.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.report.analysis.meanings import column_meaning, remark_meanings
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Explorer
from scverdict.run.tables import table_text

#: These keep a study of 20 cell types, 80 samples and 15,000 genes under 25 MB.
_EXACT_ROWS, _VALUE_BITS, _MOST_VALUES = 20_000, 60e6, 25e6
_LEAST_STEPS = 15
_BLOCK_SIZE = 256
#: Bounds are in twelfths of a doubling, so a byte reaches past a million counts per million.
_BOUND_SCALE = 12
_DIGITS = 3


@dataclass(frozen=True)
class _Column:
    name: str
    heading: str
    #: Without, three significant digits are kept.
    decimals: int | None = None


_SHOWN = (
    _Column("log2fc", "log2 FC", 2),
    _Column("log2fc_low", "95% from", 2),
    _Column("log2fc_high", "to", 2),
    _Column("log2fc_shrunken", "Shrunken", 2),
    _Column("pvalue", "p"),
    _Column("qvalue", "q"),
    _Column("qvalue_own", "q, this type alone"),
    _Column("edger_qvalue", "edgeR q"),
    _Column("mean_expression", "Mean count"),
    _Column("detected_reference", "Detected in {0}", 2),
    _Column("detected_target", "Detected in {1}", 2),
)
_REMARKS = "Reasons to look twice at the gene, or why it was not tested."


def explorer(outputs: Outputs, opened: int) -> Explorer:
    blocks = [outputs.rows("genes", compared) for compared in outputs.comparisons]
    order, numbers = _numbered(outputs, blocks)
    genes = outputs.tables["genes"]
    columns = [column for column in _SHOWN if column.name in genes and genes[column.name].count()]
    if "qvalue_own" in genes and genes["qvalue_own"].equals(genes["qvalue"]):
        columns = [column for column in columns if column.name != "qvalue_own"]
    room = max(_EXACT_ROWS - int(genes["called"].sum()), 0) // len(blocks)

    store, comparisons = {}, []
    for index, (compared, block) in enumerate(zip(outputs.comparisons, blocks, strict=True)):
        exact = (block["called"] | ((~block["called"]).cumsum() <= max(room, 100))).to_numpy()
        store[f"lines/{index}"] = table_text(block[exact]).encode()
        store[f"results/{index}"], about = _results(block, columns, numbers[index], exact)
        comparisons.append(
            about | _about(outputs, compared, [one for one in columns if block[one.name].count()])
        )
    cell_types, layout, values = _values(outputs, order)
    store |= {
        f"values/{start // _BLOCK_SIZE}": values[start : start + _BLOCK_SIZE].tobytes()
        for start in range(0, len(values), _BLOCK_SIZE)
    }
    ids, symbols = outputs.sums.var_names[order].tolist(), outputs.sums.var["symbol"].iloc[order].tolist()
    by_columns = {one.columns: one for one in outputs.comparisons}
    study = layout | {
        "ids": ids,
        "symbols": symbols,
        "hasIds": ids != symbols,
        "conditions": {_key(one): _conditions(outputs, one) for one in by_columns.values()},
        "cellTypes": cell_types,
        "comparisons": comparisons,
        "opened": opened,
    }
    store["study"] = json.dumps(study, separators=(",", ":"), allow_nan=False).encode()
    remarks = (remark for one in comparisons for remark in one["remarks"])
    return Explorer(store, dict(_meanings(columns, outputs.fdr)) | remark_meanings(remarks))


def _numbered(outputs: Outputs, blocks: list[pd.DataFrame]) -> tuple[Ints, list[Ints]]:
    """The column of the sums for each gene's number, and per comparison the number of each row's gene."""
    positions = [outputs.sums.var_names.get_indexer(block["gene"]) for block in blocks]
    order = np.argsort(np.min([np.argsort(one) for one in positions], axis=0), kind="stable")
    number = np.argsort(order)
    return order, [number[one] for one in positions]


def _meanings(columns: list[_Column], fdr: float) -> Iterator[tuple[str, str]]:
    for column in columns:
        if column.name == "log2fc_low":
            yield "95% from, to", "The interval within which the true log2 fold change probably lies."
        elif column.name == "detected_reference":
            yield "Detected", "The share of that side's cells that have any count of the gene."
        elif column.name not in ("log2fc_high", "detected_target"):
            yield column.heading, column_meaning(column.name, fdr)
    yield from {"Called": column_meaning("called", fdr), "Remarks": _REMARKS}.items()


def _key(compared: Compared) -> str:
    return " and ".join(compared.columns)


def _conditions(outputs: Outputs, compared: Compared) -> dict[str, Any]:
    """For every row of the sums."""
    table = outputs.conditions(compared.columns)
    numbers = None if compared.levels else table["condition"].fillna(0).tolist()
    return {
        "groups": table["group"].cat.categories.tolist(),
        "group": table["group"].cat.codes.tolist(),
        "number": numbers,
    }


def _about(outputs: Outputs, compared: Compared, columns: list[_Column]) -> dict[str, Any]:
    sides = compared.levels if compared.levels and compared.two_sided else ("reference", "target")
    return {
        "name": compared.name,
        "cellType": compared.cell_type,
        "contrast": compared.contrast,
        "by": _key(compared),
        "levels": compared.levels,
        "joint": compared.joint,
        "higher": compared.direction("higher"),
        "lower": compared.direction("lower"),
        "columns": [
            asdict(one)
            | {"heading": one.heading.format(*sides), "meaning": column_meaning(one.name, outputs.fdr)}
            for one in columns
        ],
    }


def _results(
    block: pd.DataFrame, columns: list[_Column], numbers: Ints, exact: np.ndarray
) -> tuple[bytes, dict[str, Any]]:
    status = block["status"].astype(str)
    why = status.where(block["pvalue"].notna(), "not tested: " + status)
    remark, remarks = pd.factorize(block["flags"].astype(str).where(status == "ok", why))
    codes = {
        "gene": numbers,
        "called": block["called"].to_numpy(int),
        "remark": remark,
        "line": np.cumsum(exact) * exact,
        "log10_pvalue": _decimal(block["log10_pvalue"].to_numpy(float), None),
        **{one.name: _decimal(block[one.name].to_numpy(float), one.decimals) for one in columns},
    }
    runs = np.array(list(codes.values()), "<u4").view(np.uint8).reshape(len(codes), -1, 4).transpose(0, 2, 1)
    return runs.tobytes(), {"stored": list(codes), "remarks": remarks.tolist()}


def _decimal(values: Floats, decimals: int | None) -> Ints:
    """Each number as digits × 10^exponent, in the low and high half of a code. 0 stands for a missing one."""
    known = np.isfinite(values)
    values = np.where(known & (np.abs(values) > 1e-300), values, 0)
    exponent = np.full(len(values), -(decimals or 0))
    if decimals is None:
        exponent = np.floor(np.log10(np.where(values == 0, 1, np.abs(values)))).astype(int) - (_DIGITS - 1)
    digits = np.clip(np.rint(values * 10.0**-exponent), -0x7FFF, 0x7FFF).astype(int)
    return np.where(known, (digits + 0x8000) | (exponent + 0x200) << 16, 0)


def _values(outputs: Outputs, order: Ints) -> tuple[list[dict[str, Any]], dict[str, int], np.ndarray]:
    """The cell types, what it takes to read the values, and the values as genes × bytes."""
    used = max(int(outputs.samples["used"].sum()), 1)
    genes = order[: max(int(_MOST_VALUES / used), _BLOCK_SIZE)]
    steps = int(np.clip(2 ** min(_VALUE_BITS / (used * len(genes)), 8) - 1, _LEAST_STEPS, 255))
    status = outputs.tables["status"]
    skipped = status[(status["workflow"] == outputs.chosen) & (status["status"] != "ok")]
    cell_types, parts, offset = [], [], 0
    for name in outputs.samples["cell_type"].unique():
        samples = outputs.used_samples(name)
        reasons = skipped.loc[skipped["cell_type"] == name, ["contrast", "reason"]].to_numpy().tolist()
        shown = samples[["sample", "donor", "cells"]].astype({"cells": float}).fillna({"cells": 0})
        shown = shown.assign(donorNumber=pd.factorize(samples["donor"])[0], row=samples.index)
        cell_types.append(
            {"name": name, "offset": offset, "samples": shown.to_dict("records"), "skipped": reasons}
        )
        if len(samples):
            parts.append(_between_bounds(outputs.expression(samples, genes), steps))
            offset += len(parts[-1])
    layout = {
        "blockSize": _BLOCK_SIZE,
        "boundScale": _BOUND_SCALE,
        "bytesPerGene": offset,
        "genesWithValues": len(genes),
        "steps": steps,
    }
    return cell_types, layout, np.vstack(parts).T


def _between_bounds(values: Floats, steps: int) -> np.ndarray:
    scaled = values * _BOUND_SCALE
    low, high = np.floor(scaled.min(axis=0)), np.ceil(scaled.max(axis=0))
    return np.vstack([low, high, np.rint((scaled - low) * (steps / np.maximum(high - low, 1)))]).astype(
        np.uint8
    )
