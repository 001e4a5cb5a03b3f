"""What one file becomes under a recipe. It is judged by its census, before any of it is written."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census
from remaplabels.errors import LabelError
from remaplabels.explain import causes
from remaplabels.explain.faults import Fault, spatial_dims, unit_for
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.views import View
from remaplabels.formats.writing import stored_dtype
from remaplabels.jobs.expect import as_finding, follow, reads_colors, scan_finding, takes_photos
from remaplabels.jobs.recipe import Recipe
from remaplabels.jobs.report import ERROR, WARNING, Finding
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype

DECODED_ONCE = 2**26  # bytes, up to which a file is kept in memory between its census and its output


class Prepared(NamedTuple):
    output: Output | None  # None if the file fails
    findings: list[Finding]


def prepare(path: str, file: LabelFile, recipe: Recipe) -> Prepared:
    # A plain mapping has no ignore value, so it remaps what lies under a mask band, and the band is carried over.
    seen = file if recipe.mapping is None else replace(file, validity=None)
    if file.nbytes <= DECODED_ONCE:
        _ = seen.array
    view = View(seen, recipe.no_data, reads_colors(recipe.chains[False], file))
    census, chain = view.census(), recipe.chains[view.channels]
    refusal = _refusal(path, view, census, recipe)
    if refusal is not None:
        return Prepared(None, [refusal])

    no_data_pixel = recipe.no_data_pixel if view.marks_any else None
    if census.pixels:
        results = chain(census.values)
        moves = _moves(view, census, results, chain)
    else:  # it is all no-data
        results, moves = np.array([no_data_pixel]), {}
    if (refusal := _joins_no_data(path, file, moves, census, recipe)) is not None:
        return Prepared(None, [refusal])

    written = results if no_data_pixel is None else np.concatenate([results, [no_data_pixel]])
    span, colored = (int(written.min()), int(written.max())), results.ndim == 2
    dtype = results.dtype if colored else stored_dtype(span, file)
    output = Output(
        shape=(*file.space, *results.shape[1:]),
        dtype=dtype,
        pieces=_converted(view, chain if colored else _ending_in(chain, dtype), no_data_pixel, dtype),
        order=file.order,
        channels=colored,
        span=span,
        x_first=file.x_first,
        like=file,
        is_remap=True,
        moves=moves,
        no_data_became=None if no_data_pixel is None or colored else int(no_data_pixel),
    )
    if census.pixels and _labels_in(census.values) - recipe.blank[0] and _labels_in(results) <= recipe.blank[1]:
        emptied = Finding(path, WARNING, "emptied", "it had labels, and has none now", "Check the mapping.")
        return Prepared(output, [emptied])
    return Prepared(output, [])


def _refusal(path: str, view: View, census: Census, recipe: Recipe) -> Finding | None:
    fault = follow(recipe.chains[view.channels], census, spatial_dims(view.space)) if census.pixels else None
    unsure = recipe.lenient or takes_photos(recipe.source) or isinstance(fault, Fault)
    if unsure and causes.looks_like_scan(census):
        advice = "Only labels are converted. Pick them by name, as in --pattern '*seg*'."
        return replace(scan_finding(path, census), advice=advice)
    if isinstance(fault, Fault):
        return as_finding(path, fault, view.pieces, view.space)
    if view.no_data is not None and recipe.no_data_pixel is None:
        advice = "This conversion has no ignore value to send it to. Use --to train with --unmapped ignore."
        return Finding(path, ERROR, "no_data", f"it holds {view.no_data.headline(unit_for(view.space))}", advice)
    if view.file.lossy and recipe.source is None:
        advice = "A mapping would miss the values that compression moved. Name a convention that declares JPEG."
        return Finding(path, ERROR, "lossy", "it is stored as JPEG", advice)
    return None


def _moves(view: View, census: Census, results: Array, chain: Compose) -> dict[int, int]:
    """Where each value goes that the file holds or describes. It is empty where colours are read or written."""
    values = census.values
    if view.file.channels and (values[:, :3] == values[:, :1]).all():
        values = values[:, 0]
    if results.ndim == 2 or values.ndim == 2:
        return {}
    moves = {round(old): int(new) for old, new in zip(values.tolist(), results.tolist(), strict=True)}
    described = set() if view.channels else {*view.file.names, view.file.nodata} - {None}
    for value in described - moves.keys():
        with contextlib.suppress(LabelError):  # it is absent, and not declared
            moves[int(value)] = int(chain(value))  # type: ignore[arg-type]
    return moves


def _joins_no_data(path: str, file: LabelFile, moves: dict[int, int], census: Census, recipe: Recipe) -> Finding | None:
    """A mapping that does not name the no-data value must not make its pixels one with a class."""
    nodata = file.nodata
    if recipe.mapping is None or not nodata or nodata in recipe.mapping or nodata not in census.values:
        return None
    joining = [old for old, new in moves.items() if new == nodata != old]
    if not joining:
        return None
    value = int(nodata)
    detail = f"{joining[0]} would become {value}, which marks the file's no-data"
    return Finding(path, ERROR, "no_data", detail, f"To join them on purpose, add {value}:{value} to --map.")


def _labels_in(pixels: Array) -> set[Any]:
    if pixels.ndim == 2:
        return set(map(tuple, pixels[:, :3].tolist()))
    return set(pixels.tolist())


@functools.lru_cache(maxsize=8)
def _ending_in(chain: Compose, dtype: DType) -> Compose:
    """Kept, so that each file does not plan the chain and build its tables again."""
    return Compose([chain, CastLabelDtype(dtype)])


def _converted(view: View, chain: Compose, no_data_pixel: Array | None, dtype: DType) -> Iterator[Piece]:
    """Pixels go through flat, so that no piece's shape can be taken for channels."""
    dims = len(view.space)
    order = "C" if view.channels else view.file.order
    for start, piece, missing in view.marked_pieces():
        if missing is None:
            flat = chain(piece.reshape((-1, *view.shape[dims:]), order=order))
            yield start, flat.reshape((*piece.shape[:dims], *flat.shape[1:]), order=order)
        else:
            assert no_data_pixel is not None
            result = np.full((*missing.shape, *no_data_pixel.shape), no_data_pixel, dtype)
            result[~missing] = chain(piece[~missing])
            yield start, result
