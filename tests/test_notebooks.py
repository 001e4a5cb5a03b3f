"""Each notebook runs, and shows what its text says that it shows."""

import re

import numpy as np
import pytest

import notebooks
import remaplabels as rl

SOURCES = ["generated", "real"]


def mean_dice(output, training):
    return float(re.search(rf"{training} .* mean (\S+)", output)[1])


def write_real_buildings(real, folder):
    """One SpaceNet tile, with its mask in the three channels that the notebook starts from."""
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    (folder / "images/a.tif").symlink_to(real / "spacenet4-atlanta/sample_geotiff.tif")
    mask = rl.read_labels(real / "spacenet4-atlanta/sample_fp_mask_from_geojson.tif")
    rl.write_labels(folder / "masks/a.png", np.stack([mask] * 3, -1))
    return folder


def test_many_datasets():
    output = notebooks.printed(notebooks.run("many_datasets"))

    with_a_space = mean_dice(output, "label space")
    assert with_a_space > 0.85
    assert mean_dice(output, "as background") < with_a_space - 0.25


@pytest.mark.parametrize("source", SOURCES)
def test_brats(source, request):
    data = None
    if source == "real":
        data = request.getfixturevalue("real") / "upenn-gbm"

    output = notebooks.printed(notebooks.run("brats", data))

    first_loss, last_loss = map(float, re.search(r"from (\S+) to (\d+\.\d+)", output).groups())
    assert last_loss < first_loss / 2
    assert "labels of another edition" in output
    assert "Written with labels [0, 1, 2, 4]" in output


@pytest.mark.parametrize("source", SOURCES)
def test_building_footprints(source, request, tmp_path):
    data = None
    if source == "real":
        data = write_real_buildings(request.getfixturevalue("real"), tmp_path)

    output = notebooks.printed(notebooks.run("building_footprints", data))

    assert "your masks have three channels" in output
    assert "only one class and ignore" in output
    assert output.index("final loss 0.00") < output.index("No problems found")
