"""What the audit counted, and the class weights that follow, against a naive reference."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import remaplabels as rl

pytestmark = pytest.mark.usefixtures("in_a_folder")

CLASSES = 5  # of which the last never occurs


def masks(seed, count=6):
    rng = np.random.default_rng(seed)
    found = []
    for _ in range(count):
        values = rng.choice([0, 1, 2, 3, 255], rng.integers(2, 5), replace=False)
        found.append(rng.choice(values, (rng.integers(2, 5), 4)).repeat(4, 0).repeat(4, 1).astype(np.uint8))
    return found


def save(labels):
    Path("d").mkdir(exist_ok=True)
    for number, label in enumerate(labels):
        Image.fromarray(label).save(f"d/{number:02}.png")


def naive_weights(labels, method):
    pixels = np.bincount(np.concatenate([label[label != 255] for label in labels]), minlength=CLASSES)
    occurring = np.flatnonzero(pixels)
    shares = pixels[occurring] / pixels.sum()
    weights = np.zeros(CLASSES)
    if method == "median_frequency":
        frequencies = np.array([pixels[index] / pixels_of_holders(labels, index) for index in occurring])
        weights[occurring] = np.median(frequencies) / frequencies
    elif method == "enet":
        weights[occurring] = 1 / np.log(1.02 + shares)
    else:
        weights[occurring] = 1 / (CLASSES * shares)
    return weights


def pixels_of_holders(labels, index):
    """The pixels that are not ignored, in the labels that hold a class."""
    return sum((label != 255).sum() for label in labels if (label == index).any())


@pytest.mark.parametrize("route", ["files", "indices", "one-hot"])
@pytest.mark.parametrize("seed", range(5))
def test_counts_and_weights(seed, route):
    labels = masks(seed)
    save(labels)
    if route == "files":
        report = rl.audit("d", num_classes=CLASSES, ignore_index=255)
    else:
        encode = np.asarray
        if route == "one-hot":
            encode = rl.OneHotLabels(CLASSES, ignore_index=255)
        report = rl.check_dataset([{"label": encode(label)} for label in labels], CLASSES, ignore_index=255)
    names = list(report.counts)

    assert list(report.counts.values()) == [[(label == c).sum() for c in range(CLASSES)] for label in labels]
    assert report.files_with(2) == [name for name, label in zip(names, labels, strict=True) if (label == 2).any()]
    report.to_json("report.json")
    saved = json.loads(Path("report.json").read_text())
    assert saved["counts"] == report.counts
    for method in "median_frequency", "inverse_frequency", "enet":
        np.testing.assert_allclose(report.class_weights(method), naive_weights(labels, method))
        assert saved["class_weights"][method] == report.class_weights(method).tolist()


def test_a_conventions_classes_are_counted_by_index_and_found_by_name():
    save([np.uint8([[0, 1, 7, 26]] * 2), np.uint8([[7, 7, 23, 23]] * 2)])
    report = rl.audit("d", "cityscapes")
    assert report.counts["d/00.png"] == [2, *[0] * 12, 2, *[0] * 5]
    assert report.files_with("Sky") == report.files_with(10) == ["d/01.png"]
    with pytest.raises(ValueError, match="Did you mean 'road'"):
        report.files_with("roads")
    with pytest.raises(ValueError, match="no index"):
        report.files_with(19)


def test_weights_are_refused_while_some_pixels_are_in_no_class():
    save([np.uint8([[0, 1]] * 2), np.uint8([[0, 255]] * 2)])
    report = rl.audit("d", num_classes=2)
    with pytest.raises(ValueError, match=r"d/01\.png"):
        report.class_weights()
    report.to_json("report.json")
    assert json.loads(Path("report.json").read_text())["class_weights"] is None


@pytest.mark.parametrize(("without", "warned"), [(0, 0), (2, 2), (8, 0)])
def test_a_class_that_nearly_every_label_has(without, warned):
    whole = np.tile(np.uint8([0, 1, 2]).repeat(8), (8, 1))
    save([whole % 2] * without + [whole] * (20 - without))
    findings = rl.audit("d", num_classes=3).findings
    assert [(f.file, f.severity, f.kind) for f in findings] == [
        (f"d/{number:02}.png", "warning", "missing_class") for number in range(warned)
    ]
