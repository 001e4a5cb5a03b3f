"""From a folder in an annotation tool's own layout to the right labels, in one command."""

import base64
import io
import os
import re
import shlex
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main
from remaplabels.monai import LoadLabeld

NAMES = ["background", "liver", "spleen", "aorta"]
AFFINE = np.diag([1.5, 1.5, 3, 1])


@pytest.fixture(autouse=True)
def folder_of_sources(in_a_folder):
    Path("t.csv").write_text("id,name\n" + "".join(f"{value},{name}\n" for value, name in enumerate(NAMES)))


def truth(case):
    """The last case has no aorta."""
    num_classes = 4
    if case == 2:
        num_classes = 3
    classes = np.random.default_rng(case).permutation(np.arange(16) % num_classes)
    return classes.reshape(4, 4).repeat(8, 0).repeat(8, 1).astype(np.uint8)


def volume(case):
    return np.stack([truth(case)] * 6, axis=2)


def scan(*shape):
    return np.random.default_rng(0).integers(0, 255, shape, dtype=np.uint8)


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path:
        nibabel.save(nibabel.Nifti1Image(array, AFFINE), path)
    else:
        Image.fromarray(array).save(path)


def totalsegmentator(case):
    """Save a case as this tool does, and give the path that converting it should write. So do the other tools."""
    save(f"d/s{case}/ct.nii.gz", scan(32, 32, 6))
    for value in np.unique(truth(case))[1:]:
        save(f"d/s{case}/segmentations/{NAMES[value]}.nii.gz", (volume(case) == value).astype(np.uint8))
    return f"s{case}/segmentations.nii.gz"


def label_studio(case):
    for value in np.unique(truth(case))[1:]:
        save(
            f"d/task-{case}-annotation-9-by-1-tag-{NAMES[value].title()}-0.png", (truth(case) == value) * np.uint8(255)
        )
    return f"task-{case}-annotation-9.png"


def own_numbers(case):
    """The names in an order of the case's own, and its label in those numbers."""
    order = [0, *np.roll(np.unique(truth(case))[1:], case)]
    return [NAMES[value] for value in order], np.argsort(order).astype(np.uint8)[truth(case)]


def labelme(case):
    names, label = own_numbers(case)
    save(f"d/{case}_json/label.png", label)
    for picture in "img.png", "label_viz.png":
        save(f"d/{case}_json/{picture}", scan(32, 32, 3))
    Path(f"d/{case}_json/label_names.txt").write_text("\n".join(["_background_", *names[1:]]))
    return f"{case}_json/label.png"


def slicer(case):
    names, label = own_numbers(case)
    header = {"space": "left-posterior-superior", "space directions": AFFINE[:3, :3], "space origin": np.zeros(3)}
    os.makedirs("d", exist_ok=True)
    for number, name in enumerate(names[1:]):
        header |= {f"Segment{number}_Name": name, f"Segment{number}_LabelValue": str(number + 1)}
    nrrd.write(f"d/{case}.seg.nrrd", np.stack([label] * 6, axis=2), header)
    return f"{case}.seg.nrrd"


def load(path):
    if path.endswith(".nrrd"):
        return nrrd.read(path)[0][..., 0]
    if ".nii" in path:
        return np.asarray(nibabel.load(path).dataobj)[..., 0]
    return np.asarray(Image.open(path))


TOOLS = [totalsegmentator, label_studio, labelme, slicer]


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.parametrize("tool", TOOLS)
def test_one_command_gives_the_right_classes(tool, workers, capsys):
    outputs = [tool(case) for case in range(3)]
    assert main(["convert", "d", "out", "--from", "names", "--to", "t.csv", "--workers", workers]) == 0
    for case, output in enumerate(outputs):
        np.testing.assert_array_equal(load(f"out/{output}"), truth(case))
    assert re.search(r"'aorta' has no file or segment, and so no pixel, in 1 case: \S*2", capsys.readouterr().out)
    assert rl.audit("out", "t.csv").findings == []


@pytest.mark.parametrize("tool", TOOLS)
def test_check_prints_that_command_and_numbers_are_never_trusted(tool):
    outputs = [tool(case) for case in range(3)]
    (fix,) = {finding.fix for finding in rl.audit("d", "t.csv").findings}
    assert "--from names --to t.csv" in fix
    assert main(shlex.split(fix)[1:]) == 0
    for case, output in enumerate(outputs):
        np.testing.assert_array_equal(load(f"d_fixed/{output}"), truth(case))
    assert not list(Path("d_fixed").rglob("label_names.txt"))

    by_count = rl.audit("d", num_classes=4)
    assert not by_count.ok
    assert not any(finding.fix for finding in by_count.findings)
    assert not rl.convert("d", "out", from_="t.csv", to="train").ok
    for case, output in enumerate(outputs):
        assert not os.path.exists(f"out/{output}") or (load(f"out/{output}") == truth(case)).all()


@pytest.mark.parametrize("path", ["d/case{0}_{1}.png", "d/{1}/{0}.png"])
def test_class_files_in_other_layouts_are_not_read_by_number(path):
    for case in range(2):
        for value in 1, 2:
            save(path.format(case, NAMES[value]), (truth(case) == value).astype(np.uint8))
    for report in rl.audit("d", "t.csv"), rl.convert("d", "out", from_="t.csv", to="train"):
        assert [(f.file, f.kind) for f in report.findings if f.severity == "error"] == [
            (path.format(case, "spleen"), "class_files") for case in range(2)
        ]


def test_a_chain_does_not_read_a_class_file_by_number():
    totalsegmentator(0)
    to_train = rl.Convention.from_file("t.csv").to_train()
    assert to_train(rl.read_labels("d/s0/segmentations/liver.nii.gz")).max() == 1
    for read in lambda path: to_train(rl.read_labels(path)), lambda path: LoadLabeld("y", to_train)({"y": path}):
        with pytest.raises(rl.LabelError, match=r"(?s)label 1 is named 'spleen'.*by_name="):
            read("d/s0/segmentations/spleen.nii.gz")


def test_whole_masks_that_are_named_with_words_are_not_class_files():
    for case, name in enumerate(["cat", "dog", "horse"]):
        save(f"masks/{name}.png", truth(case) % 2)
        save(f"images/{name}.jpg", scan(32, 32, 3))
        save(f"organ/p{case}/liver.png", truth(case) % 2)
    save("voc/train/0001.png", truth(0) % 2)
    assert rl.audit("masks", num_classes=2).findings == rl.audit("voc", "voc").findings == []
    assert not any(finding.fix for finding in rl.audit("masks", "voc", images="images").findings)
    assert rl.convert("organ", "out", from_="t.csv", to="train").ok


def test_files_whose_numbers_mean_other_classes_give_no_counts_and_their_names_give_the_table():
    for case in range(3):
        labelme(case)
    report = rl.audit("d", "t.csv")
    assert "d/1_json/label.png" not in report.counts
    with pytest.raises(ValueError, match="would be wrong"):
        report.class_weights()
    rl.audit("d").write_table("classes.csv")
    assert sorted(rl.Convention.from_file("classes.csv").class_names) == sorted(NAMES)


def test_swapped_sides_are_found_under_other_names():
    nrrd.write("a.seg.nrrd", np.ones((2, 2, 2), np.uint8), {"Segment0_Name": "lung_left", "Segment0_LabelValue": "1"})
    table = rl.Convention.from_names(["background", "right lung", "left lung"])
    assert "'lung_left', which is 2" in str(rl.audit("a.seg.nrrd", table))


def test_one_number_with_two_names_is_reported():
    for case, name in enumerate(["pea", "pea", "apple"]):
        save(f"d/{case}_json/label.png", truth(0) % 2)
        Path(f"d/{case}_json/label_names.txt").write_text(f"_background_\n{name}")
    (finding,) = rl.audit("d", num_classes=2).findings
    assert (finding.file, finding.detail) == ("d/2_json/label.png", "1 is 'apple' here, and 'pea' elsewhere")


def test_overlaps_are_counted_for_the_dataset_and_never_settled_unasked():
    for case in range(3):
        totalsegmentator(case)
    for case in range(2):
        save(f"d/s{case}/segmentations/aorta.nii.gz", np.isin(volume(case), [1, 3]).astype(np.uint8))

    report = rl.audit("d", "t.csv")
    assert [(f.file, f.kind) for f in report.findings if f.severity == "error"] == [
        (f"d/s{case}/segmentations", "overlap") for case in range(2)
    ]
    assert "'liver' and 'aorta' overlap on 3,072 pixels in 2 cases" in str(report)
    assert "fix:" not in str(report)
    assert main(["convert", "d", "out", "--from", "names", "--to", "t.csv"]) == 1
    assert os.listdir("out") == ["s2"]

    for overlap, expected in ("first", [0, 1, 2, 3]), ("last", [0, 3, 2, 3]), ("aorta,liver", [0, 3, 2, 3]):
        assert main(["convert", "d", overlap, "--from", "names", "--to", "t.csv", "--overlap", overlap]) == 0
        np.testing.assert_array_equal(load(f"{overlap}/s0/segmentations.nii.gz"), np.take(expected, truth(0)))
    assert rl.convert("d", "both", from_="names", to="t.csv", overlap="channels").ok
    channels = np.asarray(nibabel.load("both/s0/segmentations.nii.gz").dataobj)
    assert channels.sum((0, 1, 2)).tolist() == [1536, 1536, 1536, 3072]


def test_a_case_is_paired_with_its_image():
    for case in range(3):
        totalsegmentator(case)
    assert rl.audit("d", "t.csv", images="d").ok
    save("d/s1/ct.nii.gz", scan(32, 30, 6))
    os.remove("d/s2/ct.nii.gz")
    errors = [(f.file, f.kind) for f in rl.audit("d", "t.csv", images="d").findings if f.severity == "error"]
    assert errors == [("d/s2/segmentations", "unpaired"), ("d/s1/segmentations", "geometry")]


@pytest.mark.parametrize(
    ("tool", "image", "shape"),
    [(totalsegmentator, "i/s{}_0000.nii.gz", (32, 32, 6)), (label_studio, "i/task-{}.jpg", (32, 32, 3))],
)
def test_cases_pair_with_a_flat_folder_of_images(tool, image, shape):
    for case in range(3):
        tool(case)
        save(image.format(case), scan(*shape))
    assert rl.audit("d", "t.csv", images="i").ok
    assert rl.convert("d", "out", from_="names", to="t.csv").ok
    assert rl.audit("out", "t.csv", images="i").ok


def test_a_name_that_the_table_lacks_and_a_piece_on_another_grid():
    for case in range(3):
        totalsegmentator(case)
    os.rename("d/s0/segmentations/aorta.nii.gz", "d/s0/segmentations/aorte.nii.gz")
    save("d/s1/segmentations/aorta.nii.gz", np.zeros((32, 32, 5), np.uint8))
    report = rl.convert("d", "out", from_="names", to="t.csv")
    assert [f.kind for f in report.findings] == ["names", "geometry"]
    assert "Did you mean 'aorta'" in str(report)
    assert os.listdir("out") == ["s2"]


def test_one_case_to_one_file():
    totalsegmentator(0)
    assert rl.convert("d/s0/segmentations", "s0.nii.gz", from_="names", to="totalsegmentator_v2").ok
    np.testing.assert_array_equal(load("s0.nii.gz"), np.take([0, 5, 1, 52], truth(0)))
    np.testing.assert_array_equal(nibabel.load("s0.nii.gz").affine, AFFINE)


def test_the_real_slicer_files(real):
    folder = real / "slicer-seg-nrrd"
    data, header = nrrd.read(str(folder / "Segmentation.seg.nrrd"))
    own = {header[f"Segment{i}_Name"]: int(header[f"Segment{i}_LabelValue"]) for i in range(7)}
    names = ["background", *sorted(own), "overlapping sphere"]
    Path("chest.txt").write_text("\n".join(names))

    report = rl.convert(folder, "out", from_="names", to="chest.txt")

    assert [f.kind for f in report.findings] == ["overlap"]
    assert os.listdir("out") == ["Segmentation.seg.nrrd"]
    written = nrrd.read("out/Segmentation.seg.nrrd")[0]
    assert all(((written == names.index(name)) == (data == value)).all() for name, value in own.items())
    assert rl.convert(folder, "out", from_="names", to="chest.txt", overlap=["overlapping sphere"]).ok


@pytest.mark.parametrize("stored", [[0, 7, 14, 21], [(0, 0, 0), (250, 50, 83), (1, 2, 3), (9, 9, 200)]])
def test_a_table_is_drafted_and_never_replaces_one(stored):
    for case in range(3):
        save(f"d/{case}.png", np.uint8(stored)[truth(case)])
    assert main(["check", "d", "--write-table", "classes.csv"]) == 0
    rows = Path("classes.csv").read_text().splitlines()
    assert sorted(int(row.split(",")[-1]) for row in rows[1:]) == [512, 832, 832, 896]
    assert rl.audit("d", "classes.csv").findings == []
    assert main(["check", "d", "--write-table", "classes.csv"]) == 2


def test_a_table_is_drafted_from_the_names_of_class_files():
    for case in range(3):
        label_studio(case)
    assert main(["check", "d", "--write-table", "classes.csv"]) == 0
    assert rl.Convention.from_file("classes.csv").class_names == ("background", "Aorta", "Liver", "Spleen")


@pytest.mark.parametrize(
    ("pack", "classes", "option"),
    [
        (lambda ids: [0 * ids, ids, 0 * ids + 9], 4, "--channel green"),
        (lambda ids: [0 * ids, ids * 300 >> 8, ids * 300 & 255], 901, "--rgb-ids blue"),
        (lambda ids: [ids * 300 & 255, ids * 300 >> 8, 0 * ids], 901, "--rgb-ids red"),
    ],
)
def test_the_fix_unpacks_numbers_from_a_colour_picture(pack, classes, option):
    ids = truth(0).astype(int)
    os.mkdir("d")
    tifffile.imwrite("d/a.tif", np.dstack(pack(ids)).astype(np.uint8))
    (finding,) = rl.audit("d", num_classes=classes).findings
    assert finding.fix.endswith(option)
    assert main(shlex.split(finding.fix)[1:]) == 0
    np.testing.assert_array_equal(tifffile.imread("d_fixed/a.tif"), ids * (classes - 1) // 3)


def test_the_page_draws_each_mask_over_its_image():
    image = scan(32, 32, 3)
    image[0, 0] = 0
    image[0, 1] = 255
    label = np.pad(np.ones((16, 16), np.uint8), 8)
    label[12:20, 12:20] = 9
    save("d/a.png", label)
    save("i/a.png", image)
    rl.audit("d", num_classes=2, images="i").to_html("page.html")
    page = Path("page.html").read_text()
    drawn = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))))
    assert np.abs(drawn.astype(int) - image)[label == 0].max() <= 1
    assert (drawn != image)[label == 1].any()
    assert (drawn[label == 9] == (255, 0, 0)).all()
    assert "a.png, over i/a.png" in page
