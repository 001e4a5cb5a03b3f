"""Binary masks that several tools made, in one folder: one pasted command gives each its true label."""

import io
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
from damage import true_masks
from label_files import raster
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main

pytestmark = [
    pytest.mark.usefixtures("in_a_folder"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

MASK = true_masks(np.random.default_rng(0), 2).masks["case_0"].astype(np.uint8)
EDGE = np.zeros(MASK.shape, bool)
EDGE[:, -2:] = True
MASK_WITH_EDGE = np.where(EDGE, 255, MASK).astype(np.uint8)
MASK_WITH_LOW_EDGE = np.where(EDGE, -9999, MASK.astype(np.int16))
ONLY_EDGE = EDGE * np.uint8(255)
ALL_EDGE = np.full_like(MASK, 255)


def through_jpeg(picture):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


# How each kind of file is written, and what it truly holds.
KINDS = {
    "indices": (raster(MASK), MASK),
    "floats": (raster(MASK.astype(np.float32)), MASK),
    "white": (raster(MASK * 255), MASK),
    "rgb": (raster(np.stack([MASK * 255] * 3, axis=-1)), MASK),
    "noisy": (raster(through_jpeg(MASK * 255)), MASK),
    "edge": (raster(MASK_WITH_EDGE, nodata=255), MASK_WITH_EDGE),
    "empty_edge": (raster(ONLY_EDGE, nodata=255), ONLY_EDGE),
    "untagged_edge": (raster(MASK_WITH_EDGE), MASK_WITH_EDGE),
    "nan_edge": (raster(np.where(EDGE, np.nan, MASK).astype(np.float32)), MASK_WITH_EDGE),
    "low_edge": (raster(MASK_WITH_LOW_EDGE, nodata=-9999), MASK_WITH_EDGE),
    "untagged_low_edge": (raster(MASK_WITH_LOW_EDGE), MASK_WITH_EDGE),
    "masked_edge": (raster(MASK, then=lambda file: file.write_mask(~EDGE)), MASK_WITH_EDGE),
    "rgb_indices": (raster(np.stack([MASK] * 3, axis=-1)), MASK),
    "outside": (raster(ALL_EDGE, nodata=255), ALL_EDGE),
}
# Each has the kinds of file in a folder, and the ignore value that the check is given.
MIXES = [
    (["indices", "noisy"], None),
    (["indices", "white", "noisy"], None),
    (["white", "edge"], None),
    (["white", "rgb", "edge"], 255),
    (["indices", "white", "empty_edge", "outside"], None),
    (["indices", "white", "empty_edge", "outside"], 255),
    (["indices", "nan_edge"], None),
    (["indices", "nan_edge", "low_edge", "edge"], None),
    (["white", "low_edge"], None),
    (["indices", "masked_edge"], None),
    (["white", "untagged_low_edge"], None),
    (["indices", "white", "untagged_edge"], 255),
    ([kind for kind in KINDS if kind != "untagged_edge"], None),
]


def write_folder(kinds):
    """Three files of each kind."""
    Path("d").mkdir()
    for kind in kinds:
        write, _ = KINDS[kind]
        for number in range(3):
            write(Path("d", f"{kind}-{number}.tif"))


def read(path):
    with rasterio.open(path) as file:
        (band,) = file.read()
    return band


def paste_the_fix(report):
    (fix,) = {finding.fix for finding in report.findings if finding.is_error}
    assert main(shlex.split(fix)[1:]) == 0


@pytest.mark.parametrize(("kinds", "ignore_index"), MIXES)
def test_one_command_mends_them_all(kinds, ignore_index):
    write_folder(kinds)

    paste_the_fix(rl.audit("d", num_classes=2, ignore_index=ignore_index))

    for path in Path("d").iterdir():
        _, truth = KINDS[path.name.split("-")[0]]
        np.testing.assert_array_equal(read(Path("d_fixed", path.name)), truth, err_msg=path.name)
    assert rl.audit("d_fixed", num_classes=2, ignore_index=255).ok


def test_noise_is_mended_in_the_values_of_the_convention():
    write_folder(["indices", "white", "noisy"])

    paste_the_fix(rl.audit("d", "binary255"))

    np.testing.assert_array_equal(read("d_fixed/noisy-0.tif"), MASK * 255)
    np.testing.assert_array_equal(read("d_fixed/indices-0.tif"), MASK)


def test_ignoring_255_for_no_data_does_not_hide_white_foregrounds():
    write_folder(["indices", "white", "edge"])
    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert [(finding.file, finding.kind) for finding in report.findings if finding.is_error] == [
        ("d/white-0.tif", "binary255"),
        ("d/white-1.tif", "binary255"),
        ("d/white-2.tif", "binary255"),
    ]


def test_white_may_be_ignored_where_some_file_has_it_drawn_beside_class_1():
    write_folder(["indices", "white"])
    with_void = MASK.copy()
    with_void[30:40, 30:40] = 255
    raster(with_void)(Path("d/void.tif"))
    assert rl.audit("d", num_classes=2, ignore_index=255).findings == []


def test_one_white_mask_among_padded_ones_has_two_readings_and_no_command():
    write_folder(["indices", "untagged_edge"])
    raster(MASK * 255)(Path("d/white.tif"))

    report = rl.audit("d", num_classes=2)
    assert "two readings" in str(report)
    assert "fix:" not in str(report)

    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert [(finding.file, finding.severity) for finding in report.findings] == [("d/white.tif", "warning")]


def test_no_command_makes_foreground_of_an_empty_tiles_padding():
    write_folder(["indices", "white", "untagged_edge"])
    raster(ONLY_EDGE)(Path("d/empty.tif"))
    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert not report.ok
    assert "fix:" not in str(report)


def test_an_ignore_value_alone_converts_no_data():
    write_folder(["low_edge"])
    assert main(["convert", "d", "out", "--ignore-index", "255"]) == 0
    np.testing.assert_array_equal(read("out/low_edge-0.tif"), MASK_WITH_EDGE)


def test_a_no_data_value_that_the_map_names_goes_where_it_says():
    write_folder(["low_edge"])
    assert main(["convert", "d", "out", "--map", "-9999:0,0:0", "--ignore-index", "255"]) == 0
    np.testing.assert_array_equal(read("out/low_edge-0.tif"), np.where(EDGE, 0, MASK))


def test_a_background_that_is_tagged_is_not_ignored():
    write_folder([])
    raster(MASK * 255, nodata=0)(Path("d/a.tif"))
    assert rl.convert("d", "out", mapping={255: 1}, ignore_index=255).ok
    np.testing.assert_array_equal(read("out/a.tif"), MASK)


def test_denoising_leaves_a_mask_of_classes_alone():
    write_folder([])
    raster(MASK * 2)(Path("d/classes.tif"))
    assert rl.convert("d", "out", denoise=True).findings == []
    np.testing.assert_array_equal(read("out/classes.tif"), MASK * 2)


def test_denoising_does_not_let_a_jpeg_of_indices_through():
    write_folder([])
    Image.fromarray(MASK).save("d/indices.jpg")
    assert [finding.kind for finding in rl.convert("d", "out", denoise=True).findings] == ["lossy"]


def test_a_threshold_makes_no_class_of_no_data():
    write_folder(["edge"])
    refused = rl.convert("d", "out", threshold=1)
    assert {finding.kind for finding in refused.findings} == {"no_data"}
    assert not Path("out").exists()

    assert rl.convert("d", "out", threshold=1, ignore_index=255).ok
    np.testing.assert_array_equal(read("out/edge-0.tif"), MASK_WITH_EDGE)


def test_255_is_no_data_in_a_binary_mask_that_tags_it_and_holds_1():
    write_folder(["edge"])
    file = rl.read_labels("d/edge-0.tif")
    binary = rl.get_convention("binary255")
    with pytest.raises(rl.LabelError, match="no-data"):
        binary.to_train()(file)
    np.testing.assert_array_equal(binary.to_train(ignore_index=255)(file), MASK_WITH_EDGE)

    assert rl.convert("d", "out", from_="binary255", to="train", ignore_index=255).ok
    np.testing.assert_array_equal(read("out/edge-0.tif"), MASK_WITH_EDGE)


def test_255_is_the_foreground_in_a_black_and_white_mask_that_tags_it():
    raster(MASK * 255, nodata=255)(Path("a.tif"))
    chain = rl.get_convention("binary255").to_train(ignore_index=255)
    np.testing.assert_array_equal(chain(rl.read_labels("a.tif")), MASK)


def test_noise_is_no_sign_of_a_dataset_with_many_classes():
    write_folder(["white", "noisy"])
    assert rl.audit("d").fits[0] == "binary255"


@pytest.mark.parametrize("edge", ["untagged_edge", "untagged_low_edge"])
def test_a_fix_names_the_ignore_value_that_its_results_need(edge):
    write_folder(["rgb_indices", edge])
    report = str(rl.audit("d", num_classes=2))
    assert "--ignore-index 255" in report
    assert "After the fix, ignored pixels are 255" in report


def test_no_fix_leaves_a_white_foreground_ignored():
    write_folder(["indices"])
    KINDS["rgb"][0](Path("d/rgb.tif"))
    assert "fix:" not in str(rl.audit("d", num_classes=2, ignore_index=255))


def test_no_fix_joins_a_white_foreground_to_no_data():
    write_folder(["indices"])
    raster(np.where(EDGE, np.nan, MASK * 255).astype(np.float32))(Path("d/white.tif"))
    assert "fix:" not in str(rl.audit("d", num_classes=2, ignore_index=255))


def test_a_file_that_a_fix_leaves_out_is_not_written_though_it_has_no_data():
    write_folder(["rgb_indices"])
    raster(np.where(MASK_WITH_LOW_EDGE == 1, 7, MASK_WITH_LOW_EDGE), nodata=-9999)(Path("d/stray.tif"))
    (fix,) = {finding.fix for finding in rl.audit("d", num_classes=2, ignore_index=-9999).findings} - {""}
    assert main(shlex.split(fix)[1:]) == 1
    assert not Path("d_fixed/stray.tif").exists()
