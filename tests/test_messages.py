"""An error names the value, the count, the place, the step, the cause and the fix, in a few lines."""

import io
import pickle

import cv2
import nibabel
import numpy as np
import pytest
import torch
from label_files import raster
from PIL import Image
from rasterio import Affine

import remaplabels as rl
from remaplabels.synthetic import brain, town


def stripes(*values, dtype="uint8"):
    return np.tile(np.repeat(np.array(values, dtype), 8), (16, 1))


def through_jpeg(array):
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, "JPEG")
    return np.asarray(Image.open(buffer))


def test_the_whole_message():
    label = np.asfortranarray(np.zeros((1, 5, 6, 7), np.float32))
    label[0, 4, 0, 0] = label[0, 2, 5, 6] = 4
    label[0, 0, 0, :2] = 1, 2
    chain = rl.Compose([rl.SqueezeLabelChannel(), rl.AssertLabelRange(4), rl.CastLabelDtype()])
    with pytest.raises(rl.LabelRangeError) as caught:
        chain.apply(label, name="a\x1b.nii")
    assert str(caught.value).split("\n") == [
        "label 4 is outside 0..3 (2 voxels, first at (2, 5, 6)) in a\\x1b.nii",
        "  step 2 of 3: AssertLabelRange(num_classes=4)",
        "  The values 0, 1, 2, 4 fit BraTS 2017-2021, where 4 is enhancing tumour: "
        'get_convention("brats2021").to_train().',
        "  In BraTS 2024, 4 is the resection cavity, a fifth class: check which edition you have.",
    ]
    unpickled = pickle.loads(pickle.dumps(caught.value))
    rebuilt = type(caught.value)(str(caught.value))  # as a DataLoader does with a worker's error
    assert str(unpickled) == str(rebuilt) == str(caught.value)


PALETTE = rl.RGBToClassIndex([(0, 0, 0), (255, 0, 0), (0, 128, 255)])
TWO = rl.AssertLabelRange(2)
BUILDINGS = town(0)[1]
# For each case, a step, a label that it rejects, and words that the message must have.
CASES = {
    "2023 as 2021": (rl.get_convention("brats2021").to_train(), stripes(0, 2, 3), "BraTS 2023"),
    "five classes": (rl.AssertLabelRange(4), stripes(0, 3, 4), "4 -> 3 would merge"),
    "0/255": (TWO, stripes(0, 255), 'get_convention("binary255")'),
    "0/65535": (TWO, stripes(0, 65535, dtype="uint16"), "RemapLabels({65535: 1})"),
    "ignore": (rl.AssertLabelRange(19), stripes(0, 18, 255), "ignore_index=255"),
    "one short": (rl.AssertLabelRange(25), stripes(0, 25, dtype="float32"), "one short (num_classes=26)"),
    "divided": (TWO, stripes(0, 1, 2) / np.float32(255), "divided by 255"),
    "divided by 65535": (TWO, stripes(0, 1, 2) / np.float32(65535), "divided by 65535"),
    "nearly whole": (rl.CastLabelDtype(), stripes(0, 0.9882, 2.0235, dtype=float), "tolerance=0.03"),
    "bilinear floats": (TWO, cv2.resize(stripes(0, 1, dtype="float32"), (23, 23)), "nearest-neighbour"),
    "bilinear codes": (
        rl.get_convention("mmwhs").to_train(),
        cv2.resize(stripes(0, 500, 0, dtype="int16"), (19, 19)),
        "nearest-neighbour",
    ),
    "JPEG": (TWO, through_jpeg(BUILDINGS[..., 0]), "saved as JPEG"),
    "blurred": (TWO, cv2.GaussianBlur(BUILDINGS[..., 0], (5, 5), 1), "interpolated"),
    "JPEG colours": (PALETTE, through_jpeg(BUILDINGS * np.uint8([1, 0, 0])), 'unknown="nearest"'),
    "off by one": (PALETTE, np.uint8([[(0, 0, 0), (254, 0, 0)]] * 2), "nearest entry is (255, 0, 0)"),
    "BGR": (PALETTE, np.uint8([[(0, 0, 255), (255, 128, 0)]] * 2), 'order="bgr"'),
    "scaled colours": (PALETTE, np.float32([[(0, 0, 0), (1, 0, 0)]] * 2), "scaled like an image"),
    "inexact colours": (
        rl.get_convention("deepglobe").to_train(),
        np.uint8([[(255, 9, 9)] * 2] * 2),
        "(255, 0, 0), which is no class",
    ),
    "scan": (TWO, brain(0)[0]["flair"], "image or scan"),
    "CT": (TWO, np.repeat(np.arange(-1024, 300), 9), "image or scan"),
    "photo": (PALETTE, town(0)[0], "image or scan"),
    "grey palette": (rl.AssertLabelRange(21), stripes(0, 38, 75, 220), "read as greyscale"),
    "raw ids": (rl.AssertLabelRange(19), stripes(7, 23, 26, 33), "fit cityscapes or kitti_semantic or gta5"),
    "sparse codes": (
        rl.AssertLabelRange(8),
        stripes(0, 205, 850, dtype="int16").reshape(2, 8, -1),
        'get_convention("mmwhs")',
    ),
    "other release": (
        rl.get_convention("ade20k").to_train(),
        stripes(1, 3144, dtype="int16"),
        "not declared by ade20k150",
    ),
    "colours": (rl.SqueezeLabelChannel(), np.uint8([[(0, 0, 0), (9, 0, 0)]] * 2), "RGBToClassIndex"),
    "garbage": (TWO, np.float32([0, 1, 3e-41]), "never filled"),
    "wrapped": (rl.AssertLabelRange(3, ignore_index=-100), stripes(0, 1, 156), "-100 after a cast to uint8"),
    "from one": (rl.AssertLabelRange(3), stripes(1, 2, 3), "RemapLabels({1: 0, 2: 1, 3: 2})"),
    "greys": (rl.AssertLabelRange(4), stripes(0, 85, 170, 255), "RemapLabels({85: 1, 170: 2, 255: 3})"),
    "stretched": (rl.AssertLabelRange(21), stripes(0, 51, 255), "rescaled"),
    "OpenCV's greys": (rl.AssertLabelRange(21, ignore_index=255), stripes(0, 14, 220), "read as greyscale"),
    "one channel": (rl.AssertLabelRange(21, ignore_index=255), stripes(0, 128, 224), "one channel of the Pascal VOC"),
    "instances": (rl.get_convention("cityscapes").to_train(), stripes(7, 26001, dtype="uint16"), "divide the ids"),
    "train ids": (rl.get_convention("cityscapes").to_train(), stripes(0, 13, 255), "has probably been applied already"),
    "nnU-Net": (rl.AssertLabelRange(3), stripes(-1, 0, 1, 2, dtype="int8"), "RemapLabels({-1: 0})"),
    "JPEG of classes": (rl.AssertLabelRange(3), through_jpeg(BUILDINGS[..., 0]), "a threshold leaves two"),
    "many classes": (rl.AssertLabelRange(21), stripes(*range(21), 255), "ignore_index=255"),
    "lossy cast": (rl.CastLabelDtype("uint8"), stripes(0, -100, dtype="int16"), "-100 does not fit uint8"),
}


@pytest.mark.parametrize(("step", "label", "cause"), CASES.values(), ids=CASES)
def test_a_short_message_gives_the_likely_cause(step, label, cause):
    with pytest.raises(rl.LabelError) as caught:
        step(label)
    assert cause in str(caught.value)
    assert len(str(caught.value).splitlines()) <= 5
    assert len(str(caught.value)) < 600


def test_counts_stay_exact_in_a_float_image():
    image = np.random.default_rng(0).permutation(2**20).astype(np.float32).reshape(1024, -1) + 0.5
    with pytest.raises(rl.LabelFractionError, match=r"(?s)\(1 pixel, .* 1,048,576 pixels in all.*image or scan"):
        TWO(image)


@pytest.mark.parametrize(("dtype", "label"), [("bfloat16", 1203), ("float16", 2049), ("float32", 2**24 + 1)])
def test_an_id_that_a_float_rounded_is_named(dtype, label):
    step = rl.AssertNoNewLabels(lambda mask: mask.to(getattr(torch, dtype)).long())
    with pytest.raises(rl.UnknownLabelError, match=f"It is {label} rounded to the precision of {dtype}"):
        step(torch.tensor([[0, label]]))


def test_a_reader_that_has_no_tolerance_names_the_command_that_has(tmp_path):
    image = nibabel.Nifti1Image(stripes(0, 100, 200), np.eye(4))
    image.header.set_slope_inter(0.0099, 0)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(rl.LabelFractionError, match=r"remaplabels convert --tolerance 0\.0"):
        rl.read_labels(tmp_path / "a.nii")


def test_no_dataset_is_guessed_from_values_that_fit_many():
    with pytest.raises(rl.LabelRangeError) as caught:
        rl.AssertLabelRange(2)(stripes(0, 1, 2).reshape(2, 8, -1))
    assert "These values fit" not in str(caught.value)


@pytest.mark.parametrize(
    "resize",
    [
        lambda mask: np.asarray(Image.fromarray(mask).resize((5, 5))),
        lambda mask: cv2.resize(mask, (5, 5), None),
    ],
)
def test_a_resize_that_invents_a_label_in_range_is_caught(resize):
    mask = stripes(0, 2)[:8, 4:12]
    with pytest.raises(
        rl.UnknownLabelError, match=r"label 1 was not in the step's input \(5 pixels, first at \(0, 2\)"
    ):
        rl.AssertNoNewLabels(resize)(mask)


def test_a_nearest_neighbour_resize_and_allowed_padding_pass():
    mask = stripes(0, 2)[:8, 4:12]
    nearest = rl.AssertNoNewLabels(lambda m: cv2.resize(m, (4, 4), interpolation=cv2.INTER_NEAREST))
    assert nearest(mask)[0].tolist() == [0, 0, 2, 2]
    assert rl.AssertNoNewLabels(lambda m: np.pad(m, 1, constant_values=255), allow=255)(mask)[0, 0] == 255


@pytest.fixture
def geometry_details(tmp_path, monkeypatch):
    """Checks a GeoTIFF label against its image, given the transform of each."""
    monkeypatch.chdir(tmp_path)

    def check(label, image):
        for folder, transform in ("labels", label), ("images", image):
            (tmp_path / folder).mkdir()
            raster(stripes(0, 1), transform=transform)(tmp_path / folder / "a.tif")
        findings = rl.audit("labels", num_classes=2, images="images").findings
        return [finding.detail for finding in findings if finding.kind == "geometry"]

    return check


HALF_METRES = Affine(0.5, 0, 733601, 0, -0.5, 3725139)
SHIFTS = {
    "whole pixels": (
        Affine(0.5, 0, 733602.5, 0, -0.5, 3725140),
        HALF_METRES,
        "it is shifted 3 pixels right and 2 pixels up: its origin is (733602.5, 3725140), and (733601, 3725139)",
    ),
    "half a pixel": (
        Affine(0.5, 0, 733601, 0, -0.5, 3725138.75),
        HALF_METRES,
        "it is shifted 0.5 pixels down: its origin is (733601, 3725138.75), and (733601, 3725139)",
    ),
    "degrees": (
        Affine(2.7e-6, 0, -115.2326204, 0, -2.7e-6, 36.1423377),
        Affine(2.7e-6, 0, -115.2326177, 0, -2.7e-6, 36.1423377),
        "it is shifted 1 pixel left: its origin is (-115.2326204, 36.1423377), and (-115.2326177, 36.1423377)",
    ),
    "a turned grid": (
        Affine(0, 30, 0, 30, 0, 120),
        Affine(0, 30, 0, 30, 0, 0),
        "it is shifted 4 pixels right: its origin is (0, 120), and (0, 0)",
    ),
}


@pytest.mark.parametrize(("label", "image", "detail"), SHIFTS.values(), ids=SHIFTS)
def test_a_shifted_geotiff_is_told_in_pixels_with_both_origins(geometry_details, label, image, detail):
    assert geometry_details(label, image) == [f"{detail} in images/a.tif"]


def test_a_twentieth_of_a_pixel_is_no_shift(geometry_details):
    assert geometry_details(Affine(0.5, 0, 733601.025, 0, -0.5, 3725139), HALF_METRES) == []


def test_another_pixel_size_is_not_called_a_shift(geometry_details):
    metres = Affine(1, 0, 733601, 0, -1, 3725139)
    assert geometry_details(metres, HALF_METRES) == ["its spacing is (1, 1), and (0.5, 0.5) in images/a.tif"]


def test_mixed_editions_may_be_one_edition_with_absent_classes(tmp_path):
    for name, enhancing in ("a", 3), ("b", 4):
        volume = np.stack([stripes(0, 1, 2, enhancing)] * 8)
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / f"{name}_seg.nii")
    findings = rl.audit(tmp_path, "brats2023").findings
    assert [finding.advice for finding in findings if finding.kind == "mixed_editions"] == [
        "The files may instead all be brats2015 or brats2024 or brats2024_ped, "
        "with some classes absent from each file. "
        "The values fit either way, so check which edition you downloaded."
    ]


def test_logits_in_place_of_a_prediction_are_told_to_take_argmax():
    logits = np.random.default_rng(0).normal(size=(4, 32, 32))
    with pytest.raises(rl.LabelFractionError, match="scores need argmax"):
        rl.get_convention("brats2021").from_train()(logits)
