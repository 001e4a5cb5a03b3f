"""What a check finds and counts in labels that lie just on either side of one of its rules."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from label_files import raster
from PIL import Image
from test_audit import save
from test_by_name import CHEST, nifti, slicer
from test_check_dataset import bands

import remaplabels as rl

pytestmark = pytest.mark.usefixtures("in_a_folder")

VOLUME = np.stack([bands(0, 1, 2)] * 12)
BINARY_VOLUME = np.stack([bands(0, 1)] * 12)


def write_folder(labels, suffix=".png", folder="d"):
    for number, label in enumerate(labels):
        save(f"{folder}/{number}{suffix}", label)


def check_labels(labels, num_classes=None, **options):
    return rl.check_dataset([{"label": label} for label in labels], num_classes, **options)


def kinds(report):
    return [(finding.kind, finding.severity) for finding in report.findings]


def found(report):
    return [(finding.file, finding.kind) for finding in report.findings]


def one_hot(label, num_classes, axis=0):
    return np.stack([label == index for index in range(num_classes)], axis).astype(np.uint8)


# Files whose axes hold classes.


@pytest.mark.parametrize(("num_classes", "axis"), [(2, 0), (2, 3), (5, 0), (5, 3)])
def test_a_one_hot_file_is_found_with_its_axis(num_classes, axis):
    save("d/a.npy", one_hot(VOLUME % num_classes, num_classes, axis))
    (finding,) = rl.audit("d", num_classes=num_classes).findings
    assert (finding.kind, finding.severity) == ("layers", "error")
    assert f"argmax({axis})" in finding.advice


def test_a_volume_that_is_half_foreground_is_not_one_hot():
    save("d/a.npy", np.stack([bands(0, 1), bands(0, 1)]))
    assert rl.audit("d", num_classes=2).findings == []


@pytest.mark.parametrize("axis", [0, 3])
def test_regions_that_overlap_are_layers_on_either_end(axis):
    regions = np.stack([VOLUME > 0, VOLUME > 1], axis).astype(np.uint8)
    save("d/a.npy", regions)
    assert kinds(rl.audit("d", num_classes=2)) == [("layers", "warning")]


def test_a_long_series_of_binary_volumes_has_no_layers():
    save("d/a.npy", np.stack([BINARY_VOLUME] * 10))
    assert rl.audit("d", num_classes=2).findings == []


# Targets with a channel for each class or region.


def test_a_thin_volume_of_indices_is_counted_as_indices():
    label = np.stack([bands(0, 2), bands(1, 0)])
    assert check_labels([label], 3).classes == {"0": 256, "1": 128, "2": 128}


def test_indices_whose_slices_sum_to_one_are_not_a_soft_target():
    label = np.stack([bands(2, 0), bands(-1, 1, dtype="int8")])
    assert not check_labels([label], 3).ok


def test_a_thin_binary_volume_is_told_by_an_image_with_its_channels_last():
    label = np.stack([bands(0, 1), bands(0, 0)])
    image = np.zeros((*label.shape, 3), np.float32)
    assert rl.check_dataset([(image, label)], 2).classes == {"0": 384, "1": 128}


def test_a_smoothed_one_hot_target_passes():
    smoothed = one_hot(bands(0, 1, 2), 3) * 0.85 + 0.05
    assert check_labels([smoothed] * 2, 3).findings == []


def test_channels_without_the_background_are_named_from_class_1():
    target = one_hot(bands(0, 1, 2, 2, 3, 3, 3), 4)[1:]
    assert check_labels([target], 4).classes == {"1": 128, "2": 256, "3": 384}


def test_the_background_counts_towards_the_weights_of_channels_that_leave_it_out():
    target = one_hot(bands(0, 0, 1, 2), 3)[1:]
    assert check_labels([target], 3).class_weights("inverse_frequency").tolist() == [2, 2]


def test_a_pixel_in_two_channels_counts_once_towards_the_weights():
    target = np.stack([bands(1, 1, 1, 1), bands(0, 0, 1, 1)])
    assert check_labels([target], 2).class_weights("inverse_frequency").tolist() == [0.5, 1]


def test_one_hot_channels_are_named_as_classes_though_the_dataset_has_regions():
    target = one_hot(bands(0, 1, 2, 3), 4)
    report = check_labels([target], convention="brats2023")
    assert list(report.classes) == list(rl.get_convention("brats2023").class_names)


def test_regions_with_a_channel_for_ignored_pixels_are_named_as_regions():
    target = rl.get_convention("brats2023").to_regions(ignore_channel=True)(bands(0, 1, 2, 3))
    report = check_labels([target] * 4, convention="brats2023")
    assert report.classes == {"TC": 1024, "WT": 1536, "ET": 512}
    assert report.findings == []


@pytest.mark.parametrize(
    ("num_classes", "targets", "expected"),
    [(3, 1, []), (3, 2, [("empty_channel", "warning")]), (3, 4, [("empty_channel", "error")]), (20, 3, [])],
)
def test_an_empty_channel_weighs_more_among_more_targets(num_classes, targets, expected):
    target = one_hot(bands(0, 1), num_classes)
    assert kinds(check_labels([target] * targets, num_classes)) == expected


def test_targets_that_are_wholly_empty_are_an_error_however_few():
    assert kinds(check_labels([np.zeros((20, 16, 16), np.uint8)] * 2, 20)) == [("empty_channel", "error")]


def test_samples_with_and_without_a_channel_axis_cannot_be_stacked():
    report = check_labels([bands(0, 1), bands(0, 1), bands(0, 1)[np.newaxis]], 2)
    assert found(report) == [("sample 2, label", "channels_vary")]


def test_a_vector_of_classes_is_not_held_to_the_size_of_its_image():
    samples = [{"image": np.zeros((3, 16, 16), np.float32), "label": np.array([0, 1, 2, 1])}] * 2
    assert rl.check_dataset(samples, 3).findings == []


# Counts and weights.


def test_stored_values_of_one_class_are_counted_together():
    save("d/a.npy", np.float32([[0, 1, 1.00001, 1.00001]] * 2))
    assert rl.audit("d", num_classes=2).counts == {"d/a.npy": [2, 6]}


def test_a_class_of_one_pixel_has_a_weight():
    report = check_labels([np.uint8([[0, 0], [0, 1]])], 2)
    assert report.class_weights("inverse_frequency").tolist() == pytest.approx([2 / 3, 2])


def test_the_files_with_class_0_can_be_listed():
    write_folder([bands(0, 1), bands(1, 1)])
    assert rl.audit("d", num_classes=2).files_with(0) == ["d/0.png"]


def test_an_ignored_class_has_no_pixels_and_no_weight():
    write_folder([bands(0, 1, 2, 2)])
    report = rl.audit("d", num_classes=3, ignore_index=0)
    assert report.counts == {"d/0.png": [0, 128, 256]}
    assert report.class_weights("inverse_frequency").tolist() == [0, 1, 0.5]


def test_without_a_class_count_each_value_but_the_ignored_one_is_counted():
    write_folder([bands(0, 7, 7, 255)])
    assert rl.audit("d", ignore_index=255).counts == {"d/0.png": [128, 256]}


def test_the_classes_beside_a_stray_value_are_still_counted():
    write_folder([bands(0, 1, 1, 9)])
    report = rl.audit("d", num_classes=2)
    assert report.counts == {"d/0.png": [128, 256]}
    assert report.classes == {"0": 128, "1": 256, "undeclared": 128}


def test_no_data_is_summed_over_the_files():
    Path("d").mkdir()
    raster(bands(0, 1, 9), nodata=9)(Path("d/a.tif"))
    raster(bands(0, 1, 9, 9), nodata=9)(Path("d/b.tif"))
    assert rl.audit("d", num_classes=2).classes == {"0": 256, "1": 256, "no-data": 384}


# The dataset as a whole.


def test_two_empty_labels_are_enough_to_hold_one_value():
    assert kinds(check_labels([bands(0)] * 2, 2)) == [("one_value", "error")]


def test_labels_are_not_said_to_hold_one_value_while_one_holds_fractions():
    write_folder([bands(0, 0), bands(0, 0), bands(0, 0.5, dtype="float32")], ".npy")
    assert "one_value" not in [finding.kind for finding in rl.audit("d", num_classes=2).findings]


@pytest.mark.parametrize(("num_classes", "expected"), [(256, []), (257, [("narrow_dtype", "error")])])
def test_bytes_hold_256_classes_and_no_more(num_classes, expected):
    assert kinds(check_labels([bands(0, 1), bands(0, 2)], num_classes)) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([(0, 1), (0, 1, 2), (0, 1, 2, 255), (0, 1)], [("instance_ids", "warning")]),
        ([(0, 1), (0, 2), (0, 1, 2), (0, 1)], []),
        ([(0, 1, 2)] * 4, []),
    ],
    ids=["objects", "a gap", "all alike"],
)
def test_masks_named_as_instances_are_suspected_if_each_counts_its_objects(values, expected):
    write_folder([bands(*held) for held in values], folder="instances")
    assert kinds(rl.audit("instances", num_classes=3, ignore_index=255)) == expected


def test_two_labels_that_lack_the_same_class_are_reported():
    assert kinds(check_labels([bands(0, 1)] * 2, 3)) == [("absent_class", "warning")]


def test_a_few_labels_need_not_hold_all_of_many_classes():
    assert check_labels([bands(0, index) for index in range(1, 6)], 100).findings == []


@pytest.mark.parametrize(
    ("values", "is_suggested"), [((0, 1, 255), True), ((0, 1), False), ((0, 2, 255), False)], ids=str
)
def test_a_second_shift_is_suggested_only_for_the_last_class_beside_ignored_pixels(values, is_suggested):
    (finding,) = check_labels([bands(*values)] * 4, 3, ignore_index=255).findings
    assert finding.kind == "absent_class"
    assert ("twice" in finding.advice) == is_suggested


def test_mixed_editions_are_counted_file_by_file():
    older = [(0, 4), (0, 1, 4), (0, 1, 4)]
    newer = [(0, 3), (0, 2, 3)]
    either = [(0, 1), (0, 2), (0, 1, 2), (0, 1, 2)]
    write_folder([np.stack([bands(*values)] * 5) for values in older + newer + either], ".nii")
    (mix,) = [finding for finding in rl.audit("d", "brats2021").findings if finding.kind == "mixed_editions"]
    assert mix.detail.startswith("3 files fit brats2021 and not brats2023, and 2 the reverse; 4 fit both")


# A label that is unlike the others.


def test_one_label_in_twenty_that_lacks_a_class_is_reported():
    report = check_labels([bands(0, 0, 2)] + [bands(0, 1, 2)] * 19, 3)
    assert found(report) == [("sample 0, label", "missing_class")]


def test_a_label_with_no_background_lacks_nothing():
    assert check_labels([bands(1, 2, 2)] + [bands(0, 1, 2)] * 19, 3).findings == []


def test_a_label_with_no_named_background_lacks_nothing():
    write_folder([bands(1, 2, 3, 3)] + [bands(0, 1, 2, 3)] * 19)
    assert rl.audit("d", CHEST).findings == []


def test_class_0_is_missed_where_it_is_no_background():
    write_folder([bands(8, 8)] + [bands(7, 8)] * 19)
    assert ("d/0.png", "missing_class") in found(rl.audit("d", "cityscapes"))


def test_one_label_of_another_dtype_is_reported():
    write_folder([bands(0, 1), bands(0, 1), bands(0, 1, dtype="int16")], ".npy")
    assert found(rl.audit("d", num_classes=2)) == [("d/2.npy", "unlike")]


def test_two_labels_of_two_dtypes_have_no_odd_one():
    write_folder([bands(0, 1), bands(0, 1, dtype="int16")], ".npy")
    assert rl.audit("d", num_classes=2).findings == []


@pytest.mark.parametrize("palette", [[255, 255, 255, 200, 0, 0], [200, 0, 0, 0, 0, 0]], ids=["on white", "in black"])
def test_a_palette_is_upside_down_only_if_it_is_white_and_then_black(palette):
    save("d/a.png", bands(0, 1), palette=palette)
    assert rl.audit("d", num_classes=2).findings == []


# The names that files give their values.


def test_the_file_that_gives_a_value_another_name_than_most_is_the_one_reported():
    for file, name in enumerate(["spleen", "liver", "liver"]):
        nifti(f"d/{file}.nii", BINARY_VOLUME, names={1: name})
    assert found(rl.audit("d", num_classes=2)) == [("d/0.nii", "segment_names")]


def test_names_that_a_tool_made_up_are_not_compared():
    for file, name in enumerate(["Segment_1", "Segment_1", "Segment_2"]):
        slicer(f"d/{file}.seg.nrrd", BINARY_VOLUME, [(0, 1, name)])
    assert rl.audit("d", num_classes=2).findings == []


def test_a_file_that_agrees_with_the_convention_is_not_outvoted():
    for file, name in enumerate(["right lung", "left lung", "left lung"]):
        nifti(f"d/{file}.nii", BINARY_VOLUME, names={1: name})
    errors = [finding.file for finding in rl.audit("d", CHEST).findings if finding.is_error]
    assert errors == ["d/1.nii", "d/2.nii"]


# No-data.


@pytest.mark.parametrize(("nodata", "expected"), [(1, [("no_data", "warning")]), (0, []), (9, [])])
def test_with_nothing_expected_a_tag_is_noted_if_it_hides_more_than_background(nodata, expected):
    raster(bands(0, 1), nodata=nodata)(Path("a.tif"))
    assert kinds(rl.audit("a.tif")) == expected


# Labels and their images.


def test_a_metaimage_label_lies_on_its_nifti_image():
    Path("labels").mkdir()
    Path("images").mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME), "labels/a.mha")
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME * np.float32(0.3)), "images/a.nii")
    assert rl.audit("labels", num_classes=3, images="images").findings == []


def test_a_last_axis_of_one_is_no_part_of_a_labels_size():
    nifti("labels/a.nii", VOLUME[..., np.newaxis])
    nifti("images/a.nii", VOLUME * np.float32(0.3))
    assert rl.audit("labels", num_classes=3, images="images").findings == []


def test_an_image_may_have_its_channels_first():
    save("labels/a.npy", VOLUME)
    save("images/a.npy", np.zeros((5, *VOLUME.shape), np.float32))
    assert rl.audit("labels", num_classes=3, images="images").findings == []


def test_a_label_with_no_place_on_the_map_is_held_only_to_its_images_size():
    save("labels/a.png", bands(0, 1))
    Path("images").mkdir()
    raster(bands(10, 200))(Path("images/a.tif"))
    assert rl.audit("labels", num_classes=2, images="images").findings == []


def test_a_label_is_held_to_the_first_of_its_images_as_well_as_the_last():
    nifti("labels/a.nii", VOLUME)
    nifti("images/a_0000.nii", VOLUME[:-1])
    nifti("images/a_0001.nii", VOLUME)
    assert found(rl.audit("labels", num_classes=3, images="images")) == [("labels/a.nii", "geometry")]


def test_a_case_that_lacks_one_of_its_images_is_reported():
    for case in "abc":
        nifti(f"labels/{case}.nii", VOLUME)
        nifti(f"images/{case}_0000.nii", VOLUME)
    for case in "ab":
        nifti(f"images/{case}_0001.nii", VOLUME)
    assert found(rl.audit("labels", num_classes=3, images="images")) == [("images/c_0000.nii", "channels_vary")]


# What a convention lets through.


def test_a_photo_is_no_label_of_a_dataset_whose_masks_are_jpegs():
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save("a.jpg")
    assert kinds(rl.audit("a.jpg", "kvasir_seg")) == [("scan", "error")]


def test_a_convention_of_indices_wants_one_channel():
    save("d/a.png", np.dstack([bands(7, 8)] * 3))
    assert kinds(rl.audit("d", "cityscapes")) == [("channels", "error")]
