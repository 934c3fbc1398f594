"""The data behind the page's gene explorer, in the pieces that `assets/explorer/study.js` reads.

    study      JSON: the genes, the cell types with their samples, and the comparisons.
    results/K  Comparison K's rows of genes.tsv, rounded as the page shows them. A column is a 32-bit code
               per row, stored as four runs of one byte each, which compress far better.
    lines/K    Its called genes, and as many others as there is room for, as the text of genes.tsv.
    values/B   A block of genes. Per gene and cell type: three bytes for its lowest log2(1 + CPM), the span
               up to its highest, and the number of steps in that span; and a byte per sample for its step.

Genes are numbered by their best rank in any comparison.
"""

import json
import zlib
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

#: The values get what room the rest leaves of this, which keeps the page under 25 MB where that can be done.
_ROOM = 15.5e6
_EXACT_ROWS, _MOST_VALUES = 20_000, 25e6
#: The finest that fit are taken. A gene has at least the second where it is called.
_STEPS, _STEPS_IF_CALLED = (255, 127, 63, 31, 23, 15, 11, 9, 7, 5), 31
_BLOCK_SIZE = 256
#: Bounds are in twelfths of a doubling, so a byte reaches past a million counts per million.
_BOUND_SCALE = 12


@dataclass(frozen=True)
class _Column:
    name: str
    heading: str
    decimals: int | None = None
    #: Significant ones, where there are no `decimals`.
    digits: int = 3


_SHOWN = (
    _Column("log2fc", "log2 FC", 2),
    _Column("log2fc_low", "95% from", 2),
    _Column("log2fc_high", "to", 2),
    _Column("log2fc_shrunken", "Shrunken", 2),
    _Column("pvalue", "p"),
    _Column("qvalue", "q"),
    _Column("qvalue_own", "q, this type alone", digits=2),
    _Column("edger_qvalue", "edgeR q", digits=2),
    _Column("mean_expression", "Mean count", digits=2),
    _Column("detected_reference", "Detected in {0}", 2),
    _Column("detected_target", "Detected in {1}", 2),
)
_REMARKS = "Reasons to look twice at the gene, or why it was not tested."


def explorer(outputs: Outputs, opened: int) -> Explorer:
    order, numbers = _numbered(outputs)
    genes = outputs.tables["genes"]
    columns = [column for column in _SHOWN if column.name in genes and genes[column.name].count()]
    if "qvalue_own" in genes and genes["qvalue_own"].equals(genes["qvalue"]):
        columns = [column for column in columns if column.name != "qvalue_own"]
    room = max(_EXACT_ROWS - int(genes["called"].sum()), 0) // len(numbers)

    store, comparisons = {}, []
    for index, compared in enumerate(outputs.comparisons):
        block = outputs.all_genes(compared)
        exact = (block["called"] | ((~block["called"]).cumsum() <= max(room, 100))).to_numpy()
        store[f"lines/{index}"] = _packed(table_text(block[exact]).encode())
        store[f"results/{index}"], about = _results(block, columns, numbers[index], exact)
        comparisons.append(
            about | _about(outputs, compared, [one for one in columns if block[one.name].count()])
        )
    cell_types, layout, values = _values(outputs, order, _ROOM - sum(map(len, store.values())))
    store |= {
        f"values/{start // _BLOCK_SIZE}": _packed(
            values[start : start + _BLOCK_SIZE].tobytes(), zlib.Z_HUFFMAN_ONLY
        )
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
    store["study"] = _packed(json.dumps(study, separators=(",", ":"), allow_nan=False).encode())
    remarks = (remark for one in comparisons for remark in one["remarks"])
    return Explorer(store, dict(_meanings(columns, outputs.fdr)) | remark_meanings(remarks))


def _packed(data: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> bytes:
    """As gzip. Noise packs smaller and faster by a strategy that looks for no repeats."""
    packer = zlib.compressobj(5, wbits=31, strategy=strategy)
    return packer.compress(data) + packer.flush()


def _numbered(outputs: Outputs) -> tuple[Ints, list[Ints]]:
    """The column of the sums for each gene's number, and per comparison the number of each row's gene."""
    positions = [
        outputs.sums.var_names.get_indexer(outputs.all_genes(one)["gene"]) for one in outputs.comparisons
    ]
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
        "log10_pvalue": _decimal(block["log10_pvalue"].to_numpy(float), 3),
        **{
            one.name: _decimal(block[one.name].to_numpy(float), one.decimals, one.digits)
            for one in columns
            if one.name != "pvalue"
        },
    }
    runs = np.array(list(codes.values()), "<u4").view(np.uint8).reshape(len(codes), -1, 4).transpose(0, 2, 1)
    return _packed(runs.tobytes(), zlib.Z_RLE), {"stored": list(codes), "remarks": remarks.tolist()}


def _decimal(values: Floats, decimals: int | None, kept: int = 3) -> Ints:
    """Each number as digits × 10^exponent, in a code's low 22 bits and high 10. 0 is a missing one."""
    known = np.isfinite(values)
    values = np.where(known & (np.abs(values) > 1e-300), values, 0)
    exponent = np.full(len(values), -(decimals or 0))
    if decimals is None:
        exponent = np.floor(np.log10(np.where(values == 0, 1, np.abs(values)))).astype(int) - (kept - 1)
    digits = np.clip(np.rint(values * 10.0**-exponent), -0x1FFFFF, 0x1FFFFF).astype(int)
    return np.where(known, (digits + 0x200000) | (exponent + 0x200) << 22, 0)


def _values(
    outputs: Outputs, order: Ints, room: float
) -> tuple[list[dict[str, Any]], dict[str, int], np.ndarray]:
    """The cell types, what it takes to read the values, and the values as genes × bytes."""
    used = max(int(outputs.samples["used"].sum()), 1)
    genes = order[: max(int(_MOST_VALUES / used), _BLOCK_SIZE)]
    called = outputs.tables["genes"].query("called")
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
            is_called = outputs.sums.var_names[genes].isin(called.loc[called["cell_type"] == name, "gene"])
            parts.append((outputs.expression(samples, genes), is_called * _STEPS_IF_CALLED))
            offset += 3 + len(samples)

    def coded(steps: int, chosen: slice) -> np.ndarray:
        rows = [_in_steps(values[:, chosen], np.maximum(least[chosen], steps)) for values, least in parts]
        return np.vstack(rows).T

    def fits(steps: int) -> bool:
        some = coded(steps, slice(None, None, max(len(genes) // _BLOCK_SIZE, 1)))
        return len(_packed(some.tobytes(), zlib.Z_HUFFMAN_ONLY)) * len(genes) / len(some) <= room

    layout = {
        "blockSize": _BLOCK_SIZE,
        "boundScale": _BOUND_SCALE,
        "bytesPerGene": offset,
        "genesWithValues": len(genes),
    }
    return cell_types, layout, coded(next(filter(fits, _STEPS), _STEPS[-1]), slice(None))


def _in_steps(values: Floats, steps: Ints) -> np.ndarray:
    scaled = values * _BOUND_SCALE
    low, high = np.floor(scaled.min(axis=0)), np.ceil(scaled.max(axis=0))
    return np.vstack(
        [low, high - low, steps, np.rint((scaled - low) * (steps / np.maximum(high - low, 1)))]
    ).astype(np.uint8)
