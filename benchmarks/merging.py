"""One label from a file for each class, as TotalSegmentator writes a case, beside the loop that people write."""

import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np

import remaplabels as rl
from benchmarks.scale import PEAK, measure
from benchmarks.timing import Result

CONVENTION = "totalsegmentator_v2"
SHAPE = 300, 300, 400
ROOM = 200e6  # bytes, beside the output
WORK = "117 files of 300x300x400, merged by name"
MERGE = PEAK.format(f"import remaplabels as rl; rl.read_labels(sys.argv[1], by_name={CONVENTION!r})")


def generated_label():
    """An ellipsoid for each class, from a rib's volume to a lung's. Each is painted over the larger ones."""
    rng = np.random.default_rng(0)
    label = np.zeros(SHAPE, np.uint8, order="F")
    sizes = np.geomspace(80, 10, 117)
    for value, size in zip(rng.permutation(117) + 1, sizes, strict=True):
        radii = (size * rng.uniform(0.5, 1.5, 3)).astype(int)
        corner = rng.integers(0, np.subtract(SHAPE, 2 * radii))
        x, y, z = np.ogrid[tuple(slice(-radius, radius) for radius in radii)]
        box = tuple(slice(start, start + 2 * radius) for start, radius in zip(corner, radii, strict=True))
        label[box][(x / radii[0]) ** 2 + (y / radii[1]) ** 2 + (z / radii[2]) ** 2 < 1] = value
    return label


def write_case(folder):
    label = generated_label()
    for value, name in enumerate(rl.get_convention(CONVENTION).class_names[1:], 1):
        nibabel.save(nibabel.Nifti1Image((label == value).view(np.uint8), np.eye(4)), Path(folder, f"{name}.nii.gz"))


def usual_loop(folder):
    """Its output has the files' memory order, which is the faster way to write it."""
    label = np.zeros(SHAPE, np.uint8, order="F")
    for value, name in enumerate(rl.get_convention(CONVENTION).class_names[1:], 1):
        np.copyto(label, value, where=nibabel.load(Path(folder, f"{name}.nii.gz")).get_fdata() > 0.5)
    return label


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as folder:
        write_case(folder)
        ours, mine = timed(lambda: np.asarray(rl.read_labels(folder, by_name=CONVENTION)))
        theirs, peer = timed(lambda: usual_loop(folder))
        assert np.array_equal(ours, theirs)
        yield Result(WORK, "", mine, "a get_fdata loop", peer, needs=10)


def memory():
    """The peak of the whole process, with the interpreter and its imports."""
    with tempfile.TemporaryDirectory() as folder:
        write_case(folder)
        yield measure(WORK, MERGE, folder, most=np.prod(SHAPE) + ROOM)
