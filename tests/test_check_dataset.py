"""What a dataset yields, after its transforms and caches."""

import nibabel
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from monai import transforms as mt
from monai.data import Dataset, PersistentDataset
from PIL import Image
from torch.utils.data import DataLoader, Subset

import remaplabels as rl
from remaplabels.monai import AssertLabelRanged, RemapLabelsd
from remaplabels.synthetic import brain


def bands(*values, dtype="uint8"):
    return np.tile(np.array(values, dtype).repeat(8), (16, 1))


def with_images(labels):
    return [(np.zeros((3, *label.shape[-2:]), "float32"), label) for label in labels]


def kinds(report):
    return [(finding.kind, finding.severity) for finding in report.findings]


def pairs(count=6):
    return [(torch.zeros(3, 8, 8), (torch.arange(64).reshape(8, 8) // 32)) for _ in range(count)]


def test_one_bad_mask_in_a_validation_set():
    data = pairs(40)
    assert rl.check_dataset(data, num_classes=2).findings == []
    data[37][1][2, 3] = 21
    with pytest.raises(IndexError, match="out of bounds"):
        for _, labels in DataLoader(data, batch_size=4):
            F.cross_entropy(torch.zeros(4, 2, 8, 8), labels)
    report = rl.check_dataset(data, num_classes=2, workers=2)
    assert not report.ok
    assert "sample 37, label [1]: label 21 is outside 0..1 (1 pixel, first at (2, 3))" in str(report)
    assert "label 21" in report._repr_html_()


@pytest.mark.parametrize("field", ["image", "label"])
def test_mixed_dtypes_in_a_batch(field):
    data = [{"image": torch.zeros(1, 8, 8, dtype=torch.int32), "label": label.int()} for _, label in pairs()]
    data[1][field] = data[1][field].float()
    with pytest.raises((RuntimeError, TypeError), match="can't be cast to the desired output type Int"):
        next(iter(DataLoader(data, batch_size=2, num_workers=1)))
    (finding,) = rl.check_dataset(data, num_classes=2).findings
    assert finding.file == f"sample 1, {field}"
    assert "it is float32, and int32 in 5 others" in finding.message
    assert ("casting the label will not help" in finding.message) == (field == "image")


@pytest.mark.parametrize(
    ("sample", "keys"),
    [
        (lambda image, label: (image, label, "a.png"), None),
        (lambda image, label: {"pixel_values": image, "labels": label, "mask_weight": 0.5}, None),
        (lambda image, label: {"a": image, "b": label}, "b"),
    ],
    ids=["position", "name", "key"],
)
def test_labels_are_found_by_name_position_or_key(sample, keys):
    samples = [sample(torch.rand(3, 8, 8), label) for label in (0, 1, 7)]
    (finding,) = rl.check_dataset(samples, num_classes=2, keys=keys).findings
    assert finding.file.startswith("sample 2")
    assert finding.detail == "label 7 is outside 0..1"


def test_channels_that_vary_or_should_not_be_there():
    data = pairs()
    data[2] = torch.zeros(1, 8, 8), data[2][1]
    data[4] = data[4][0], torch.stack([data[4][1]] * 3, -1)
    found = [(f.file, f.kind) for f in rl.check_dataset(iter(data), num_classes=2).findings]
    assert found == [
        ("sample 4, label [1]", "channels"),
        ("sample 2, image [0]", "channels_vary"),
    ]


def test_a_monai_dataset_of_crops_names_the_file(tmp_path):
    label = brain(0, (16, 16, 16))[1]
    files = [{"label": str(tmp_path / f"{case}.nii")} for case in range(3)]
    for case, file in enumerate(files):
        stored = label.copy()
        if case == 1:
            stored[label == 3] = 4
        nibabel.save(nibabel.Nifti1Image(stored, np.eye(4)), file["label"])
    steps = [mt.LoadImaged("label", ensure_channel_first=True), mt.RandSpatialCropSamplesd("label", 15, 2)]
    for check in [], [AssertLabelRanged("label", 4)]:
        report = rl.check_dataset(Dataset(files, mt.Compose(steps + check)), convention="brats2023")
        assert {f.file.partition(",")[0] for f in report.findings if f.severity == "error"} == {"sample 1"}
        assert files[1]["label"] in str(report)
        assert "label 4 is outside" in str(report)


@pytest.mark.parametrize("value", [0, 2, 255])
def test_labels_that_all_hold_one_value(value):
    report = rl.check_dataset(with_images([bands(value)] * 6), 3, ignore_index=255)
    assert [f.kind for f in report.findings if f.severity == "error"] == ["one_value"]
    assert ("divided by 255" in str(report)) == (value == 0)
    assert rl.check_dataset(with_images([bands(value)]), 3, ignore_index=255).ok


@pytest.mark.parametrize(
    "options", [{}, {"valid_channel": True, "ignore_index": 255}, {"axis": -1}, {"dtype": "float32"}]
)
@pytest.mark.parametrize("classes", [2, 3, 4, 9])
def test_one_hot_targets(classes, options):
    one_hot = rl.OneHotLabels(classes, **options)
    image = np.zeros((3, 16, 8 * classes), "float32")
    report = rl.check_dataset([(image, one_hot(bands(*range(classes))))] * 9, classes)
    assert report.findings == []
    assert list(report.classes.values()) == [9 * 128] * classes
    without_last = [(image, one_hot(bands(*range(classes - 1), 0)))] * 9
    assert kinds(rl.check_dataset(without_last, classes)) == [("empty_channel", "error")]


def test_a_thin_binary_volume_is_no_one_hot_target():
    label = np.stack([bands(0, 1), bands(0, 0)])
    assert rl.check_dataset([(label[None] * 0.5, label)] * 4, 2).classes == {"0": 1536, "1": 512}


def test_region_targets():
    label = brain(0, (24, 24, 24))[1]
    right = rl.get_convention("brats2023").to_regions()(label)
    wrong = mt.ConvertToMultiChannelBasedOnBratsClasses()(label)
    assert kinds(rl.check_dataset([{"label": right}] * 5, convention="brats2023")) == []
    (finding,) = rl.check_dataset([{"label": wrong}] * 5, convention="brats2023").findings
    assert finding.severity == "error"
    assert finding.detail == "channel ET is empty in all 5 targets"


def test_a_label_of_another_size_than_its_image():
    image = np.zeros((3, 16, 24), "float32")
    label = bands(0, 1, 2)
    assert "transposed" in str(rl.check_dataset([(image, label.T)], 3))
    assert kinds(rl.check_dataset([(image, label[::2, ::2])], 3)) == [("geometry", "error")]
    assert kinds(rl.check_dataset([{"image": image, "label": [label, label[::2, ::2]], "affine": np.eye(4)}], 3)) == []
    assert kinds(rl.check_dataset([(np.moveaxis(image, 0, -1), label[None])], 3)) == []


@pytest.mark.parametrize("to_plain_tensors", [False, True])
def test_images_and_labels_that_were_listed_in_other_orders(tmp_path, to_plain_tensors):
    for case in range(4):
        Image.fromarray(bands(0, 200)).save(tmp_path / f"case{case}.png")
        Image.fromarray(bands(0, 1)).save(tmp_path / f"case{case}_mask.png")
    steps = [mt.LoadImaged(["image", "label"]), mt.EnsureTyped(["image", "label"], track_meta=not to_plain_tensors)]

    def dataset(order):
        files = [
            {"image": tmp_path / f"case{i}.png", "label": tmp_path / f"case{j}_mask.png"} for i, j in enumerate(order)
        ]
        return Subset(Dataset(files, steps), [3, 2, 1, 0])

    assert kinds(rl.check_dataset(dataset([0, 1, 2, 3]), 2)) == []
    report = rl.check_dataset(dataset([0, 2, 1, 3]), 2)
    assert [(f.file.partition(",")[0], f.kind) for f in report.findings] == [
        ("sample 1", "unpaired"),
        ("sample 2", "unpaired"),
    ]


@pytest.mark.parametrize("changed", ["file", "transforms"])
def test_a_stale_cache(tmp_path, changed):
    np.save(tmp_path / "seg.npy", np.stack([bands(0, 1, 2, 3)] * 8))

    def dataset(*more):
        steps = [mt.LoadImaged("label"), *more, mt.RandFlipd("label", 0.5)]
        return PersistentDataset([{"label": str(tmp_path / "seg.npy")}], steps, tmp_path / "cache")

    assert kinds(rl.check_dataset(dataset(), 4)) == kinds(rl.check_dataset(dataset(), 4)) == []
    if changed == "file":
        np.save(tmp_path / "seg.npy", np.stack([bands(0, 2, 1, 3)] * 8))
        assert kinds(rl.check_dataset(dataset(), 4)) == [("stale_cache", "error")]
    else:
        assert kinds(rl.check_dataset(dataset(RemapLabelsd("label", {1: 2, 2: 1})), 4)) == [("stale_cache", "error")]


def test_a_label_that_was_not_reoriented_with_its_image(tmp_path):
    scans, label = brain(0, (16, 16, 16))
    files = {"image": tmp_path / "a.nii", "label": tmp_path / "a_seg.nii"}
    for volume, path in zip((scans["flair"], label), files.values(), strict=True):
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), path)
    for keys, expected in (["image", "label"], []), (["image"], [("geometry", "error")]):
        steps = [mt.LoadImaged(list(files), ensure_channel_first=True), mt.Orientationd(keys, "LPS", labels=None)]
        assert kinds(rl.check_dataset(Dataset([files], steps), 4)) == expected


@pytest.mark.parametrize(
    "sample",
    [
        lambda n, image, mask: {"image": image, "mask": mask, "label": 1 + n % 3},
        lambda n, image, mask: (image, image + 0.5, mask),
        lambda n, image, mask: (np.stack([image] * 5), np.stack([mask] * 5)),
        lambda n, image, mask: (image, {"masks": np.stack([mask] * (1 + n % 2)), "boxes": np.zeros((1 + n % 2, 4))}),
    ],
    ids=["a class beside the mask", "change detection", "video", "detection"],
)
def test_clean_samples_of_other_shapes(sample):
    assert (
        kinds(rl.check_dataset([sample(n, np.zeros((3, 16, 24), "float32"), bands(0, 1, 2)) for n in range(6)], 3))
        == []
    )


def shift_in_a_batch(batch):
    images, labels = zip(*batch, strict=True)
    return {"pixel_values": torch.stack(images), "labels": torch.stack(labels) + 1}


def test_a_data_loader_and_its_own_collation():
    assert rl.check_dataset(DataLoader(pairs(7), batch_size=4, drop_last=True, shuffle=True), 2).files_checked == 7
    assert kinds(rl.check_dataset(DataLoader(pairs(), batch_size=4), 2)) == []
    assert set(kinds(rl.check_dataset(DataLoader(pairs(), batch_size=4, collate_fn=shift_in_a_batch), 2))) == {
        ("starts_at_one", "error")
    }


def test_a_shift_that_was_applied_twice():
    to_train = rl.get_convention("ade20k").to_train()
    once = [to_train(bands(*np.random.default_rng(seed).permutation(151)[:40])) for seed in range(60)]
    twice = [np.where((label == 0) | (label == 255), 255, label - 1) for label in once]
    assert kinds(rl.check_dataset([{"labels": label} for label in once], convention="ade20k")) == []
    assert kinds(rl.check_dataset([{"labels": label} for label in twice], convention="ade20k")) == [
        ("applied_twice", "error")
    ]


def test_a_class_that_is_absent_is_not_blamed_on_a_second_remap():
    report = rl.check_dataset(with_images([bands(0, 1, 3)] * 6), 4)
    assert [f.kind for f in report.findings] == ["absent_class"]
    assert "twice" not in str(report)


def test_a_dtype_that_cannot_hold_the_classes():
    labels = [bands(*range(first, first + 8), dtype="int64") for first in range(0, 400, 8)]
    assert kinds(rl.check_dataset(with_images(labels), 400)) == []
    assert kinds(rl.check_dataset(with_images([label.astype("uint8") for label in labels]), 400)) == [
        ("narrow_dtype", "error")
    ]
