"""One label from a file for each class, as TotalSegmentator writes a case, beside the loop that people write."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np

import remaplabels as rl
from benchmarks.processes import measure_script
from benchmarks.results import Comparison
from benchmarks.timing import timed

CONVENTION = "totalsegmentator_v2"
CLASSES = 117  # not counting the background
SHAPE = 300, 300, 400
SPARE_MEMORY = 200e6  # the bytes that the process may use beside its output
WORK = "117 files of 300x300x400, merged by name"
MERGE_SCRIPT = f"""
import sys
import remaplabels as rl
rl.read_labels(sys.argv[1], by_name={CONVENTION!r})
"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        write_case(folder)
        ours, our_time = timed(merge_by_name, folder)
        theirs, peer_time = timed(usual_loop, folder)
        assert np.array_equal(ours, theirs)
        yield Comparison(work=WORK, our_time=our_time, peer="a get_fdata loop", peer_time=peer_time, needed_speedup=10)


def memory():
    """The peak memory of the whole process, with the interpreter and its imports."""
    with tempfile.TemporaryDirectory() as folder:
        write_case(folder)
        yield measure_script(WORK, MERGE_SCRIPT, folder, memory_limit=np.prod(SHAPE) + SPARE_MEMORY)


def merge_by_name(folder):
    return np.asarray(rl.read_labels(folder, by_name=CONVENTION))


def usual_loop(folder):
    """Its output has the files' memory order, which is the faster way to write it."""
    label = np.zeros(SHAPE, np.uint8, order="F")
    for value, name in enumerate(rl.get_convention(CONVENTION).class_names[1:], 1):
        np.copyto(label, value, where=nibabel.load(Path(folder, f"{name}.nii.gz")).get_fdata() > 0.5)
    return label


def write_case(folder):
    label = generated_label()
    for value, name in enumerate(rl.get_convention(CONVENTION).class_names[1:], 1):
        mask = (label == value).view(np.uint8)
        nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), Path(folder, f"{name}.nii.gz"))


def generated_label():
    """An ellipsoid for each class, from a lung's volume down to a rib's. Each is painted over the larger ones."""
    rng = np.random.default_rng(0)
    label = np.zeros(SHAPE, np.uint8, order="F")
    values = rng.permutation(CLASSES) + 1
    mean_radii = np.geomspace(80, 10, CLASSES)
    for value, mean_radius in zip(values, mean_radii, strict=True):
        radii = (mean_radius * rng.uniform(0.5, 1.5, 3)).astype(int)
        corner = rng.integers(0, np.subtract(SHAPE, 2 * radii))
        box = tuple(slice(start, start + 2 * radius) for start, radius in zip(corner, radii, strict=True))
        label[box][ellipsoid(radii)] = value
    return label


def ellipsoid(radii):
    """The mask of an ellipsoid, in the box that just holds it."""
    x, y, z = (np.arange(-radius, radius) / radius for radius in radii)
    return x[:, None, None] ** 2 + y[:, None] ** 2 + z**2 < 1
