"""Where a fix is offered and where it is withheld, and what the options of a conversion make of odd files."""

from pathlib import Path

import numpy as np
import pytest
from label_files import raster
from PIL import Image
from test_audit import save
from test_by_name import CHEST, categories, geotiff, nifti, slicer
from test_fixes import bands, fixes, paste
from test_mixed_masks import MASK, read, through_jpeg

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

ROWS, COLUMNS = np.indices((32, 32))
SWAPPED = {1: "left lung", 2: "right lung"}
LUNGS = np.stack([bands(0, 1, 2)] * 5)


@pytest.fixture(autouse=True)
def folder_of_sources(in_a_folder):
    Path("d").mkdir()


def write_folder(labels, suffix=".png"):
    for number, label in enumerate(labels):
        save(f"d/{number}{suffix}", label)


def white_where(area):
    return area * np.uint8(255)


def values_in(path):
    """The values of a label of bands, from left to right."""
    label = np.asarray(rl.read_labels(path))
    return label[..., ::8].reshape(-1, label.shape[-1] // 8)[0].tolist()


def kinds(report):
    return [finding.kind for finding in report.findings]


# White that is ignored, and may be the foreground.

IN_A_CORNER = ROWS + COLUMNS < 6
DRAWN = {
    "a square": (abs(ROWS - 15) < 4) & (abs(COLUMNS - 15) < 4),
    "a corner and a square": IN_A_CORNER | ((abs(ROWS - 15) < 4) & (abs(COLUMNS - 15) < 4)),
    "a corner and a notch": IN_A_CORNER | ((ROWS > 28) & (abs(COLUMNS - 15) < 4)),
    "a diagonal road": abs(ROWS - COLUMNS) < 3,
    "a grid of roads": (ROWS % 8 == 0) | (COLUMNS % 8 == 0),
}


@pytest.mark.parametrize("area", DRAWN.values(), ids=DRAWN)
def test_ignored_white_that_is_drawn_becomes_the_foreground(area):
    write_folder([white_where(area), np.zeros((32, 32), np.uint8)])

    (fix,) = fixes(rl.audit("d", num_classes=2, ignore_index=255))
    paste(fix)

    np.testing.assert_array_equal(rl.read_labels("d_fixed/0.png"), area)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("depth", [1, 6])
def test_ignored_white_that_cuts_off_a_corner_is_padding(turns, depth):
    write_folder([white_where(np.rot90(depth > ROWS + COLUMNS, turns))] * 2)
    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert kinds(report) == ["one_class"]
    assert fixes(report) == []


def test_ignored_white_that_is_most_of_the_pixels_may_be_a_shifted_background():
    write_folder([white_where(~DRAWN["a square"])] * 2)
    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert kinds(report) == ["one_class"]
    assert fixes(report) == []


def test_ignored_white_is_not_made_one_of_several_foregrounds():
    write_folder([white_where(DRAWN["a square"])] * 2)
    report = rl.audit("d", num_classes=3, ignore_index=255)
    assert kinds(report) == ["one_class"]
    assert fixes(report) == []


def test_a_tile_that_is_all_white_does_not_make_foreground_of_padding():
    padded = white_where(IN_A_CORNER)
    write_folder([padded, padded, np.full_like(padded, 255)])
    assert fixes(rl.audit("d", num_classes=2, ignore_index=255)) == []


# JPEG masks.


@pytest.mark.parametrize(
    "terms", [{}, {"num_classes": 2, "ignore_index": 255}], ids=["no class count", "white is ignored"]
)
def test_a_jpeg_gets_no_threshold_unless_white_is_known_to_be_the_foreground(terms):
    save("d/a.jpg", MASK * 255)
    report = rl.audit("d", **terms)
    assert "lossy" in kinds(report)
    assert fixes(report) == []


def test_no_threshold_is_advised_for_a_jpeg_of_indices():
    save("d/a.jpg", bands(0, 1))
    (finding,) = rl.audit("d", num_classes=2).findings
    assert finding.kind == "lossy"
    assert "--threshold" not in finding.advice


def test_a_threshold_is_mapped_to_what_a_table_stores_for_its_foreground():
    Path("table.csv").write_text("id,name\n0,background\n2,road\n")
    save("d/a.jpg", MASK * 255)

    (fix,) = fixes(rl.audit("d", "table.csv"))
    paste(fix)

    np.testing.assert_array_equal(rl.read_labels("d_fixed/a.png"), MASK * 2)


def test_denoising_maps_black_as_well_as_white():
    save("d/a.png", through_jpeg(MASK * 255))
    assert rl.convert("d", "out", mapping={0: 1, 255: 0}, denoise=True).ok
    np.testing.assert_array_equal(rl.read_labels("out/a.png"), 1 - MASK)


def test_denoising_leaves_black_as_0_where_the_mapping_does_not_name_it():
    save("d/a.png", through_jpeg(MASK * 255))
    assert rl.convert("d", "out", mapping={255: 3, 1: 2}, denoise=True).ok
    np.testing.assert_array_equal(rl.read_labels("out/a.png"), MASK * 3)


# Files that name their values.


@pytest.fixture
def chest():
    """The path of a table in which the right lung is 1 and the left is 2."""
    Path("chest.txt").write_text("".join(f"{name}\n" for name in CHEST.class_names))
    return "chest.txt"


@pytest.mark.parametrize("name_of_0", [{}, {0: "background"}, {0: "unlabelled"}], ids=str)
def test_files_that_name_all_their_values_are_numbered_by_name(chest, name_of_0):
    nifti("d/a.nii", LUNGS, names=name_of_0 | SWAPPED)

    (fix,) = fixes(rl.audit("d", chest))
    assert paste(fix) == 0

    (written,) = Path("d_fixed").glob("a.nii*")
    assert values_in(written) == [0, 2, 1]


def test_a_file_with_no_background_is_numbered_by_name(chest):
    nifti("d/a.nii", LUNGS[..., 8:], names=SWAPPED)
    (fix,) = fixes(rl.audit("d", chest))
    assert paste(fix) == 0


NOT_BY_NAME = {
    "no names": lambda: nifti("d/b.nii", LUNGS),
    "a value without a name": lambda: nifti("d/b.nii", LUNGS, names={1: "left lung"}),
    "a name that the table lacks": lambda: nifti("d/b.nii", LUNGS, names={1: "left lung", 2: "liver"}),
    "two names for a value": lambda: slicer("d/b.seg.nrrd", LUNGS // 2, [(0, 1, "heart"), (0, 1, "left lung")]),
    "no-data": lambda: geotiff("d/b.tif", bands(0, 1, 2, 9), categories("", *SWAPPED.values()), nodata=9),
    "unreadable": lambda: Path("d/b.nii").write_bytes(b"cut short"),
}


@pytest.mark.parametrize("write_other", NOT_BY_NAME.values(), ids=NOT_BY_NAME)
def test_numbering_by_name_is_not_offered_unless_it_takes_every_file(chest, write_other):
    nifti("d/a.nii", LUNGS, names=SWAPPED)
    write_other()
    report = rl.audit("d", chest)
    assert "names" in kinds(report)
    assert fixes(report) == []


# No-data.


def test_no_data_with_one_value_needs_only_to_be_declared():
    raster(bands(0, 1, 9), nodata=9)(Path("d/a.tif"))
    raster(bands(9, 9, 9), nodata=9)(Path("d/b.tif"))
    assert fixes(rl.audit("d", num_classes=2)) == ["remaplabels check d --num-classes 2 --ignore-index=9"]


def test_declaring_one_no_data_value_is_no_fix_for_a_file_with_another():
    raster(bands(0, 1, 9), nodata=9)(Path("d/a.tif"))
    raster(bands(0, 1, np.nan, dtype="float32"))(Path("d/b.tif"))
    assert not any(fix.startswith("remaplabels check") for fix in fixes(rl.audit("d", num_classes=2)))


def test_no_data_is_not_to_be_declared_in_place_of_the_ignore_value_that_was_given():
    raster(bands(0, 1, 9), nodata=9)(Path("d/a.tif"))
    report = rl.audit("d", num_classes=2, ignore_index=255)
    assert kinds(report) == ["no_data"]
    assert "--ignore-index=9" not in str(report)


def test_labels_from_1_get_no_fix_that_makes_a_class_of_their_no_data():
    for name in "ab":
        raster(bands(0, 1, 2, 3), nodata=0)(Path(f"d/{name}.tif"))
    report = rl.audit("d", num_classes=3)
    assert not report.ok
    assert fixes(report) == []


def test_no_data_among_indices_becomes_the_void_label():
    raster(bands(0, 1, 99), nodata=99)(Path("d/a.tif"))
    assert rl.convert("d", "out", from_="train", to="voc").ok
    assert read("out/a.tif")[0, ::8].tolist() == [0, 1, 255]


# What a format can hold.


def test_no_fix_asks_a_png_to_hold_a_negative_ignore_value():
    write_folder([bands(0, 1, 2, 156)] * 3)
    report = rl.audit("d", num_classes=3, ignore_index=-100)
    assert not report.ok
    assert fixes(report) == []


# The options of a conversion.


def test_a_grey_mask_of_indices_with_three_channels_converts_from_train():
    save("d/a.png", np.dstack([bands(0, 1)] * 3))
    assert rl.convert("d", "out", from_="train", to="cityscapes").ok
    assert values_in("out/a.png") == [7, 8]


def test_one_channel_is_taken_from_a_picture_before_a_table_reads_it():
    save("d/a.png", np.dstack([bands(1, 2), bands(7, 8), bands(3, 4)]))
    assert rl.convert("d", "out", from_="cityscapes", to="train", channel="green").ok
    assert values_in("out/a.png") == [0, 1]


def test_a_mapping_refuses_a_photo():
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save("d/a.png")
    assert kinds(rl.convert("d", "out", mapping={4: 3})) == ["scan"]


def test_a_mask_that_keeps_only_background_is_reported_as_emptied():
    save("d/a.png", bands(0, 15))
    report = rl.convert("d", "out", from_="voc", to="brats2023", missing="background")
    assert kinds(report) == ["emptied"]


def test_a_mask_that_was_all_void_in_three_channels_is_not_reported_as_emptied():
    save("d/a.png", np.dstack([bands(0, 255)] * 3))
    assert rl.convert("d", "out", from_="voc", to="train").findings == []


@pytest.mark.parametrize(
    "options",
    [
        {"mapping": {1: 2}, "channel": "red", "rgb_ids": "red"},
        {"mapping": {1: 2}, "from_": "voc", "to": "train"},
        {"mapping": {1: 2}, "to": "voc"},
        {"mapping": {1: 2}, "missing": "ignore"},
        {"mapping": {1: 2}, "unmapped": "nearest"},
        {"mapping": {1: 2}, "order": "bgr"},
        {"from_": "voc"},
        {"from_": "train", "to": "train"},
        {"from_": "voc", "to": "train", "threshold": 1},
        {"from_": "voc", "to": "train", "denoise": True},
        {"from_": "voc", "to": "train", "num_classes": 2},
        {"from_": "voc", "to": "train", "missing": "ignore"},
        {"from_": "voc", "to": "voc", "unmapped": "ignore"},
        {"from_": "names", "to": "voc", "threshold": 1},
        {"from_": "names", "to": "voc", "tolerance": 0.1},
        {"from_": "names", "to": "voc", "ignore_index": 255},
        {"from_": "brats2021", "to": "train", "order": "bgr"},
        {"from_": "camvid32", "to": "train", "channel": "red"},
    ],
    ids=str,
)
def test_an_option_that_would_have_no_effect_is_refused(options):
    save("d/a.png", bands(0, 1))
    with pytest.raises(ValueError, match=r"give |is for|go alone|takes only|stores colours"):
        rl.convert("d", "out", **options)
    assert not Path("out").exists()
