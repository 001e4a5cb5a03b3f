"""What a newcomer types first leads on to the next step."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main

pytestmark = pytest.mark.usefixtures("in_a_folder")

SHED = 250, 50, 83


@pytest.fixture
def cvat_export():
    """The masks lie in a subfolder, as they do if the task's images did."""
    classes = np.zeros((16, 16, 3), np.uint8)
    classes[4:8, 4:12] = SHED
    objects = np.zeros_like(classes)
    objects[4:8, 4:12] = 128, 0, 0
    pictures = {
        "SegmentationClass/yard/a.png": classes,
        "SegmentationObject/yard/a.png": objects,
        "JPEGImages/yard/a.jpg": np.random.default_rng(0).integers(0, 256, classes.shape, np.uint8),
    }
    for name, picture in pictures.items():
        Path("cvat", name).parent.mkdir(parents=True)
        Image.fromarray(picture).save(Path("cvat", name))
    Path("cvat/labelmap.txt").write_text("# label:color_rgb:parts:actions\nbackground:0,0,0::\nshed:250,50,83::\n")


def test_cvats_table_picks_the_class_masks_from_a_whole_export(cvat_export):
    report = rl.audit("cvat", "cvat/labelmap.txt", images="cvat/JPEGImages")
    assert report.findings == []
    assert report.counts == {"cvat/SegmentationClass/yard/a.png": [224, 32]}


@pytest.mark.parametrize("folder", ["cvat", "cvat/SegmentationClass"])
def test_a_check_with_no_options_points_to_the_table(cvat_export, folder):
    assert "pass --convention cvat/labelmap.txt" in str(rl.audit(folder))


def test_a_file_that_is_only_named_like_a_table_is_not_pointed_to(cvat_export):
    Path("cvat/labelmap.txt").write_text("to do")
    assert "class table here" not in str(rl.audit("cvat"))


def test_the_samples_never_replace_a_file(capsys):
    Path("class_dict.csv").write_text("mine")
    assert main(["samples"]) == 2
    assert "class_dict.csv is here already" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["class_dict.csv"]


def test_the_samples_pass_their_own_table():
    assert main(["samples"]) == 0
    assert main(["check", "town/masks", "--convention", "class_dict.csv", "--images", "town/images"]) == 0
