"""The time and the peak memory of whole commands on large jobs."""

import logging
import os
import signal
import tempfile
import threading
from pathlib import Path

import dask.array
import numpy as np
import rasterio
import tifffile
from distributed import Client, LocalCluster

from benchmarks.folders import folder_of_copies
from benchmarks.masks import SHAPES, cells, full_size
from benchmarks.processes import measure_script

COMMAND_SCRIPT = """
import sys
from remaplabels.cli.main import main
assert main(sys.argv[1:]) == 0
"""
LAZY_SCRIPT = """
import sys
import dask.array, remaplabels as rl
labels = dask.array.from_zarr(sys.argv[1])
rl.get_convention("brats2021").to_train("uint8")(labels).to_zarr(sys.argv[1] + ".out")
"""
MAP_SIDE = 40_000  # pixels
MAP_MEMORY_LIMIT = 600e6  # bytes
MASK_COUNTS = 10_000, 100_000
ID_GRID_SIDES = 316, 1000, 2000  # A file holds the square of this many ids.
SECONDS_BEFORE_KILL = 1.5


def run():
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        yield from a_huge_map(root)
        yield from a_large_volume(root)
        yield from many_masks(root)
        yield from many_ids(root)
        yield from a_lazy_chain(root)
        yield from many_volumes(root)


def measure_command(work, *arguments, memory_limit=None):
    return measure_script(work, COMMAND_SCRIPT, *arguments, memory_limit=memory_limit)


def a_huge_map(root):
    path = root / "map.tif"
    write_land_cover(path, MAP_SIDE, classes=9)
    title = f"check, a {MAP_SIDE:,} x {MAP_SIDE:,} GeoTIFF"
    yield measure_command(title, "check", path, "--num-classes", 9, memory_limit=MAP_MEMORY_LIMIT)
    yield measure_command(
        "convert, the same", "convert", path, root / "out", "--map", "8:1", memory_limit=MAP_MEMORY_LIMIT
    )


def write_land_cover(path, side, *, classes):
    """Write a square GeoTIFF of one repeated tile, a strip at a time."""
    tile_side = 1000
    tile = (cells((tile_side, tile_side), 300) % classes).astype(np.uint8)
    strip = np.tile(tile, side // tile_side)[None]
    profile = {
        "driver": "GTiff",
        "width": side,
        "height": side,
        "count": 1,
        "dtype": "uint8",
        "crs": "EPSG:32616",
        "transform": rasterio.Affine(10, 0, 0, 0, -10, 0),
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
    }
    with rasterio.open(path, "w", **profile) as file:
        for top in range(0, side, tile_side):
            file.write(strip, window=((top, top + tile_side), (0, side)))


def a_large_volume(root):
    folder = folder_of_copies(root / "volume", SHAPES["512x512x600"]().astype(np.float32), count=1)
    yield measure_command("check, a NIfTI of 629 MB unpacked", "check", folder)
    yield measure_command("convert, that NIfTI", "convert", folder, root / "out", "--map", "8:1")


def many_masks(root):
    patch = SHAPES["64x64"]().astype(np.uint8)
    for count in MASK_COUNTS:
        folder = folder_of_copies(root / str(count), patch, count=count)
        yield measure_command(f"check, {count:,} masks of 64x64", "check", folder, "--num-classes", 10, "--workers", 1)


def many_ids(root):
    """Each id is a square of 4x4 pixels."""
    path = root / "ids.tif"
    for side in ID_GRID_SIDES:
        ids = np.random.default_rng(0).permutation(side**2).astype(np.uint32).reshape(side, side)
        tifffile.imwrite(path, ids.repeat(4, axis=0).repeat(4, axis=1))
        yield measure_command(f"check, a file of {side**2:,} distinct ids", "check", path)


def a_lazy_chain(root):
    path = root / "big.zarr"
    dask.array.tile(dask.array.from_array(full_size("brats")), (6, 6, 6)).to_zarr(path)
    yield measure_script("a lazy chain from Zarr to Zarr, 1.9 billion voxels", LAZY_SCRIPT, path)


def many_volumes(root):
    """One conversion on one worker, on two, and on a Dask cluster."""
    brats = folder_of_copies(root / "brats", full_size("brats"), count=400, real_file="brats")

    def convert(work, output, *options):
        return measure_command(work, "convert", brats, root / output, "--from", "brats2021", "--to", "train", *options)

    yield convert("convert, 400 BraTS volumes", "one", "--workers", 1)
    yield convert("the same, two local workers (peak of the parent)", "two", "--workers", 2)

    with local_cluster() as cluster, Client(cluster) as client:
        scheduler = cluster.scheduler_address
        yield convert("the same, two Dask workers (peak of the client)", "dask", "--scheduler", scheduler)

        first_worker, _ = client.run(os.getpid).values()
        killer = threading.Timer(SECONDS_BEFORE_KILL, os.kill, args=(first_worker, signal.SIGKILL))
        killer.start()
        yield convert("the same, with one of them killed midway", "killed", "--scheduler", scheduler)
        killer.join()
        assert sorted(os.listdir(root / "killed")) == sorted(os.listdir(brats))


def local_cluster():
    """Two workers that listen only on this machine."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        silence_logs=logging.CRITICAL,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
    )
