"""Each dataset's own tree checks clean with its images, or names the format that we do not read."""

import json
import os
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import remaplabels as rl

REAL = os.environ.get("REMAPLABELS_REAL_DATA")
LAYOUTS = []
if REAL:
    LAYOUTS = json.loads((Path(REAL).parent / "layouts.json").read_text())
UNREAD = (".dcm", ".label", ".bin")
VOLUMES = (".nii", ".nii.gz", ".mha")


def save(path, array):
    """``array`` is a picture, which a volume repeats."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name.endswith(UNREAD):
        path.write_bytes(bytes(200))
    elif path.suffix == ".mha":
        sitk.WriteImage(sitk.GetImageFromArray(np.stack([array] * 5)), path)
    elif path.name.endswith(VOLUMES):
        nibabel.save(nibabel.Nifti1Image(np.stack([array] * 5, axis=2), np.eye(4)), path)
    else:
        Image.fromarray(array).save(path)


def bands(pixels, dtype):
    """24 rows of 960 pixels, whatever the number of values."""
    pixels = np.array(pixels, dtype)
    return np.stack([pixels[np.arange(480).repeat(2) * len(pixels) // 480]] * 24)


def label_of(convention):
    if convention.stored == "rgb":
        return bands([label.color for label in convention.labels], "uint8")
    values = [label.value for label in convention.labels if label.value >= 0]
    if max(values) < 256:
        return bands(values, "uint8")
    return bands(values, "uint16")


def image_of(name):
    shape = (24, 960, 3)
    if name.endswith(VOLUMES):
        shape = (24, 960)
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def sibling_of(holds, name, convention):
    if holds.startswith("ids:"):
        return bands([int(value) for value in holds[4:].split(",")], "uint8")
    if holds in ("colour", "palette"):
        return bands([(0, 0, 0), (1, 90, 200)], "uint8")
    if holds == "inst":
        return bands([7, 26000, 26001], "uint16")
    if holds == "bit":
        return bands([0, 255], "uint8")
    if holds == "duplicate":
        return label_of(convention)
    return image_of(name)


def build(layout, root):
    convention = rl.get_convention(layout["convention"])
    for case in layout["cases"]:
        for name in layout["label"]:
            save(root / name.replace("#", case), label_of(convention))
        for name in layout["images"]:
            save(root / name.replace("#", case), image_of(name))
        for name, holds in layout["siblings"].items():
            sibling = sibling_of(holds, name, convention)
            if "aorta" in name:  # It is mirrored, so as not to overlap the other class.
                sibling = sibling[:, ::-1].copy()
            save(root / name.replace("#", case), sibling)


def title_of(layout):
    return f"{layout['convention']}, {layout['variant']}"


def has_labels_and_readable_images(layout):
    return layout["label"] and layout["images"] and not layout["images"][0].endswith(UNREAD)


def top_folder(names):
    """The deepest folder that holds all of these, for every case."""
    return os.path.commonpath([os.path.dirname(name.partition("#")[0]) for name in names])


@pytest.mark.parametrize("layout", LAYOUTS, ids=title_of)
def test_a_published_tree(layout, tmp_path):
    build(layout, tmp_path)
    files = sum(len(names) for _, _, names in os.walk(tmp_path))
    duplicates = list(layout["siblings"].values()).count("duplicate")
    labels = (len(layout["label"]) + duplicates) * len(layout["cases"])
    names = layout["label"] + layout["images"]
    unread = [extension for extension in UNREAD if any(name.endswith(extension) for name in names)]

    ways = [(tmp_path, None)]
    if layout["images"]:
        images = tmp_path / top_folder(layout["images"])
        ways += [(tmp_path, tmp_path), (tmp_path, images)]
        if layout["label"] and not duplicates:
            ways.append((tmp_path / top_folder(layout["label"]), images))
    for root, images in ways:
        report = rl.audit(root, layout["convention"], images=images, workers=1)
        if any(name.endswith(UNREAD) for name in layout["label"]) or (unread and images):
            assert {finding.kind for finding in report.findings} == {"unreadable"}
            assert unread[0] in str(report)
            continue
        if layout["label"]:
            assert report.findings == [], (root, images)
            assert report.files_checked == labels, (root, images)
        else:  # it has a file for each class, and is told how to merge them
            assert report.ok
            assert {finding.kind for finding in report.findings} == {"class_files"}
        if root == tmp_path:
            assert report.files_checked + report.files_left_out == files


@pytest.mark.parametrize("layout", list(filter(has_labels_and_readable_images, LAYOUTS)), ids=title_of)
def test_a_missing_image_or_label_is_found_in_a_published_tree(layout, tmp_path):
    build(layout, tmp_path)
    no_image, no_label = layout["cases"][1:]
    for name in layout["images"]:
        (tmp_path / name.replace("#", no_image)).unlink()
    duplicates = [name for name, holds in layout["siblings"].items() if holds == "duplicate"]
    for name in layout["label"] + duplicates:
        (tmp_path / name.replace("#", no_label)).unlink()

    report = rl.audit(tmp_path, layout["convention"], images=tmp_path, workers=1)

    expected = {name.replace("#", no_image) for name in layout["label"] + duplicates}
    expected |= {name.replace("#", no_label) for name in layout["images"]}
    assert {os.path.relpath(finding.file, tmp_path) for finding in report.findings} == expected
