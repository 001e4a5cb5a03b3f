"""Time and peak memory of whole commands on large jobs, with one worker unless a cluster is named."""

import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from distributed import Client, LocalCluster

from benchmarks.commands import copies
from benchmarks.masks import SHAPES, cells, full_size
from benchmarks.timing import Figure, python

# Linux's own high-water mark, as getrusage would report that of the process which started this one.
PEAK = """
import re, sys
{}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
COMMAND = PEAK.format("from remaplabels.cli.main import main; assert main(sys.argv[1:]) == 0")
LAZY = PEAK.format("""
import dask.array, remaplabels as rl
labels = dask.array.from_zarr(sys.argv[1])
rl.get_convention("brats2021").to_train("uint8")(labels).to_zarr(sys.argv[1] + ".out")
""")


def measure(work, script, *arguments, most=None):
    start = time.perf_counter()
    peak = int(python("-c", script, *arguments).split()[-1]) * 1024
    return Figure(work, time.perf_counter() - start, peak, most)


def land_cover(path, side):
    tile = (cells((1000, 1000), 300) % 9).astype(np.uint8)
    profile = {
        "crs": "EPSG:32616",
        "transform": rasterio.Affine(10, 0, 0, 0, -10, 0),
        "tiled": True,
        "compress": "deflate",
    }
    with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint8", zlevel=1, **profile) as file:
        for top in range(0, side, 1000):
            file.write(np.tile(tile, side // 1000)[None], window=((top, top + 1000), (0, side)))


def run():
    import dask.array

    with tempfile.TemporaryDirectory() as temporary:
        root, one = Path(temporary), ("--workers", 1)
        land_cover(huge := root / "map.tif", 40000)
        yield measure("check, a 40,000 x 40,000 GeoTIFF", COMMAND, "check", huge, "--num-classes", 9, most=600e6)
        yield measure("convert, the same", COMMAND, "convert", huge, root / "out", "--map", "8:1", most=600e6)
        volume = copies(root / "volume", SHAPES["512x512x600"]().astype(np.float32), 1)
        yield measure("check, a NIfTI of 629 MB unpacked", COMMAND, "check", volume)
        yield measure("convert, that NIfTI", COMMAND, "convert", volume, root / "out", "--map", "8:1")
        patch = SHAPES["64x64"]().astype(np.uint8)
        for count in 10_000, 100_000:
            folder = copies(root / str(count), patch, count)
            yield measure(f"check, {count:,} masks of 64x64", COMMAND, "check", folder, "--num-classes", 10, *one)
        for side in 316, 1000, 2000:
            ids = np.random.default_rng(0).permutation(side**2).astype(np.uint32).reshape(side, side)
            tifffile.imwrite(root / "ids.tif", ids.repeat(4, 0).repeat(4, 1))
            yield measure(f"check, a file of {side**2:,} distinct ids", COMMAND, "check", root / "ids.tif")
        dask.array.tile(dask.array.from_array(full_size("brats")), (6, 6, 6)).to_zarr(root / "big.zarr")
        yield measure("a lazy chain from Zarr to Zarr, 1.9 billion voxels", LAZY, root / "big.zarr")

        brats = copies(root / "brats", full_size("brats"), 400, "brats")
        job = "--from", "brats2021", "--to", "train"
        yield measure("convert, 400 BraTS volumes", COMMAND, "convert", brats, root / "one", *job, *one)
        yield measure(
            "the same, two local workers (peak of the parent)",
            COMMAND,
            "convert",
            brats,
            root / "two",
            *job,
            "--workers",
            2,
        )
        options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
            Client(cluster) as client,
        ):
            job += "--scheduler", cluster.scheduler_address
            yield measure(
                "the same, two Dask workers (peak of the client)", COMMAND, "convert", brats, root / "dask", *job
            )
            threading.Timer(1.5, os.kill, (next(iter(client.run(os.getpid).values())), signal.SIGKILL)).start()
            yield measure("the same, with one of them killed midway", COMMAND, "convert", brats, root / "killed", *job)
            assert sorted(os.listdir(root / "killed")) == sorted(os.listdir(brats))
