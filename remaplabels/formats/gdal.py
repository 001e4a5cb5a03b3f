"""What GDAL does for us, through rasterio: it reads a georeference, decodes LERC, adds masks and overviews."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.errors import LabelFileError
from remaplabels.formats.placement import Place
from remaplabels.text import install_hint

if TYPE_CHECKING:
    from rasterio.crs import CRS
    from rasterio.io import DatasetReader

CACHE_BYTES = 2**25  # GDAL would otherwise keep up to a twentieth of the machine's memory.


def require_rasterio() -> None:
    """Raise unless rasterio is installed. It is not imported, as that takes longer than checking a hundred tiles."""
    if importlib.util.find_spec("rasterio") is None:
        raise LabelFileError(f"a georeferenced raster needs rasterio: {install_hint('geo')}")


@contextlib.contextmanager
def _gdal() -> Iterator[ModuleType]:
    """The module ``rasterio``, with a small cache, and no warning about rasters that lie nowhere."""
    require_rasterio()
    import rasterio
    import rasterio.shutil

    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield rasterio


def _local(path: str | Path) -> Path:
    """A name that rasterio cannot take for a URL or an archive."""
    if os.fsencode(path) != os.fspath(path).encode(errors="replace"):
        raise LabelFileError("its name is not UTF-8, which GDAL needs: rename it")
    return Path(path).absolute()


def place_of_file(path: str) -> Place:
    with _gdal() as rasterio, rasterio.open(_local(path)) as raster:
        return _place(raster)


def place_of_tiff(data: bytes) -> Place:
    with _gdal() as rasterio, rasterio.MemoryFile(data) as memory, memory.open() as raster:
        return _place(raster)


def _place(raster: DatasetReader) -> Place:
    points, points_crs = raster.gcps
    wkt = None
    if raster.crs:
        wkt = raster.crs.to_wkt()
    elif points_crs:
        wkt = points_crs.to_wkt()
    affine = None
    if not raster.transform.is_identity:
        affine = np.eye(4)
        affine[:2, [0, 1, 3]] = np.reshape(raster.transform[:6], (2, 3))
        affine[:, 3] = affine @ [0.5, 0.5, 0, 1]  # GDAL places a pixel's corner, and we place its centre.
    return Place(affine, on_map=True, crs=wkt, by_control_points=bool(points or raster.rpcs))


@functools.lru_cache(maxsize=64)
def crs_difference(first: str, second: str) -> tuple[str, str] | None:
    """The short names of two coordinate systems in WKT, or None if they are one, however it is spelt."""
    if first == second:
        return None
    with _gdal() as rasterio:
        first_crs = rasterio.CRS.from_wkt(first)
        second_crs = rasterio.CRS.from_wkt(second)
        if first_crs == second_crs:
            return None
        authority = first_crs.to_authority()
        if authority and authority == second_crs.to_authority():
            return None
        return _short_name(first_crs), _short_name(second_crs)


def _short_name(crs: CRS) -> str:
    authority = crs.to_authority()
    if authority:
        return ":".join(authority)
    proj4 = crs.to_proj4()
    if proj4:
        return str(proj4)
    return str(crs.to_wkt())


def bands_of(path: str, rows: int) -> Iterator[Array]:
    """The pixels as (rows, width, samples), from the top."""
    with _gdal() as rasterio:
        raster = rasterio.open(_local(path), driver="GTiff")
    with contextlib.closing(raster):
        for top in range(0, raster.height, rows):
            with _gdal():  # This context must not stay open while the caller has a band.
                band = raster.read(window=((top, min(top + rows, raster.height)), (0, raster.width)))
            yield np.ascontiguousarray(np.moveaxis(band, 0, -1))


def add_mask(path: Path, validity: Iterable[Array]) -> None:
    """Write a mask band into a TIFF, from bands of rows that are False at no-data."""
    with _gdal() as rasterio, rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(_local(path), "r+") as raster:
        top = 0
        for band in validity:
            raster.write_mask(band, window=((top, top + len(band)), (0, raster.width)))
            top += len(band)


def add_overviews(path: Path, factors: Sequence[int], cog_tile: int | None) -> None:
    """Add overviews by nearest neighbour, as any other resampling invents labels.

    With ``cog_tile``, the file then becomes a COG with tiles of that width.
    """
    path = _local(path)
    with _gdal() as rasterio:
        overviews = "NONE"
        if factors:
            overviews = "FORCE_USE_EXISTING"
            with rasterio.open(path, "r+") as raster:
                raster.build_overviews(list(factors), rasterio.enums.Resampling.nearest)
        if cog_tile is not None:
            plain = path.rename(path.with_name(f"plain {path.name}"))
            options = {"compress": "deflate", "level": 2, "bigtiff": "if_safer", "overviews": overviews}
            rasterio.shutil.copy(plain, path, driver="COG", blocksize=cog_tile, **options)
            plain.unlink()
