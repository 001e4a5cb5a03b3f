"""A tour on generated samples, in a temporary folder."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Callable, Sequence

import numpy as np

import remaplabels as rl
from remaplabels.synthetic import write_brats_folder

RunCommand = Callable[[Sequence[str]], int]

FIX = "convert brats brats_fixed --map 4:3 --pattern '*[-_]seg*' --link"
OLD_CASE = "brats/BraTS20_002/BraTS20_002_seg.nii.gz"


def demo(run: RunCommand) -> None:
    """Print the tour. ``run`` is the command line's ``main``, which imports this module."""
    here = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            _tour(run)
        finally:
            os.chdir(here)


def _tour(run: RunCommand) -> None:
    print("Eight generated BraTS-like cases. Two are of an older edition, with label 4 in place of 3.")
    write_brats_folder("brats")
    label = rl.read_labels(OLD_CASE)

    print("\n1. A bad label is caught and explained\n\n>>> rl.AssertLabelRange(4)(label)")
    try:
        rl.AssertLabelRange(4)(label)
    except rl.LabelError as error:
        print(f"{type(error).__name__}: {error}")

    print('\n2. It is fixed on the way to the loss\n\n>>> rl.get_convention("brats2021").to_train()(label)')
    fixed = rl.get_convention("brats2021").to_train()(label)
    print(f"{np.unique(label).tolist()} became {np.unique(fixed).tolist()}, as {fixed.dtype}")

    _show_command(run, "3. The bad files are found before training", "check brats --convention brats2023")
    _show_command(run, "4. The labels are converted into a new folder", FIX)
    _show_command(run, "5. The new folder is clean", "check brats_fixed --convention brats2023")


def _show_command(run: RunCommand, title: str, command: str) -> None:
    print(f"\n{title}\n\n$ remaplabels {command}")
    run(shlex.split(command))
