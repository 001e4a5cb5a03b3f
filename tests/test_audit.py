"""Checking label files, with ``audit`` and with the ``check`` command."""

import json
import multiprocessing
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import loky
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import ExifTags, Image

import remaplabels as rl
from remaplabels.cli.main import main
from remaplabels.commands import pairing, pool
from remaplabels.synthetic import brain, smooth_noise, town, write_brats_folder

pytestmark = pytest.mark.usefixtures("in_a_folder")


def scene(seed, classes=4):
    """Blocks of classes, as a drawn mask has."""
    blocks = np.random.default_rng(seed).permutation(np.arange(64) % classes).reshape(8, 8)
    return blocks.repeat(8, axis=0).repeat(8, axis=1).astype(np.uint8)


def save(path, array, affine=None, palette=None):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if ".nii" in path:
        if affine is None:
            affine = np.eye(4)
        nibabel.save(nibabel.Nifti1Image(array, affine), path)
    elif path.endswith(".npy"):
        np.save(path, array)
    else:
        image = Image.fromarray(array)
        if palette:
            image.putpalette(palette)
        image.save(path)


def folder(make=scene, count=5, palette=None):
    """Fill the folder ``d`` with masks."""
    for seed in range(count):
        save(f"d/{seed}.png", make(seed), palette=palette)


def found(report):
    return [(finding.file, finding.severity, finding.kind) for finding in report.findings]


def with_pixels(value, dtype="uint8"):
    mask = scene(9).astype(dtype)
    mask[5, 7:10] = value
    return mask


@pytest.mark.parametrize(
    ("name", "array", "kinds", "words"),
    [
        (
            "val/x.PNG",
            with_pixels(21),
            ["undeclared"],
            "label 21 is outside 0..3 and is not the ignore value 255 (3 pixels, first at (5, 7))",
        ),
        ("x.png", with_pixels(-100 % 256), ["ignore_value"], "156 is the ignore value -100"),
        ("x.npy", with_pixels(1.5, "float32"), ["fraction"], "value 1.5"),
        ("x.npy", scene(9) / 255, ["scaled"], "divided by 255"),
        ("x.png", np.stack([scene(9)] * 3, -1), ["channels"], "are equal"),
        ("x.png", np.stack([scene(9), scene(8), scene(7)], -1), ["channels"], "has colours"),
        ("x.png", np.stack([with_pixels(9)] * 3, -1), ["undeclared"], "first at (5, 7)"),
        ("x.jpg", town(0)[1][..., 0], ["lossy"], "JPEG"),
        ("x.png", np.full((8, 8), 255, np.uint8), ["all_ignored"], "NaN"),
        ("x.png", town(0)[0], ["scan"], "image or scan"),
        ("x.nii", brain(0)[0]["flair"], ["scan"], "image or scan"),
        ("x.png", cv2.resize(scene(9), (70, 70)), ["interpolation"], "one-pixel steps"),
        ("x.png", scene(9).astype(np.uint16), ["unlike"], "dtype is uint16, and uint8 in 5 files"),
        ("x.png", town(0)[1][..., 0], ["unlike"], "only 0 and 255"),
        ("x.npy", rl.OneHotLabels(4)(scene(9)), ["layers"], "one-hot, with 4 classes on axis 0"),
        ("x.png", np.zeros((8, 8), np.uint8), [], "No problems"),
    ],
)
def test_one_bad_file_among_good_ones(name, array, kinds, words):
    folder()
    save(f"d/{name}", array)
    report = rl.audit("d", num_classes=4, ignore_index=255)
    assert [(f.file, f.kind) for f in report.findings] == [(f"d/{name}", kind) for kind in kinds]
    assert words in str(report)
    assert report.files_checked == 6
    report.to_html("report.html")
    assert report.ok == (set(kinds) <= {"unlike", "all_ignored", "interpolation"})


def test_litter_is_skipped_and_a_damaged_file_ends_nothing():
    folder()
    for name in "._0.png", ".ipynb_checkpoints/0.png", "__MACOSX/0.png", "notes.txt", "cut.png":
        os.makedirs(os.path.dirname(f"d/{name}"), exist_ok=True)
        with open(f"d/{name}", "wb") as file:
            file.write(b"\x89PNG")
    os.symlink("nowhere", "d/gone.png")
    os.symlink(".", "d/loop")
    assert found(rl.audit("d", num_classes=4)) == [
        ("d/cut.png", "error", "unreadable"),
        ("d/gone.png", "error", "unreadable"),
    ]


def test_every_file_is_checked_or_left_out_with_its_reason():
    for name in "masks/1.png", "masks/2.png", "images/1.png", ".cache/masks/9.png":
        save(f"d/{name}", scene(0, 2))
    for name in "masks/1.pgw", "masks/README.md", "images/2.webp", "masks/3.webp", "masks/4.png.part":
        Path("d", name).write_text("1 0 0 -1 0 0")
    os.symlink("unmounted", "d/val")
    os.symlink("masks", "d/latest")

    report = rl.audit("d", num_classes=2, pattern="masks/*")

    assert report.files_checked == 2
    assert report.files_left_out == 5
    assert {os.path.relpath(path, "d"): reason for path, reason in report.left_out.items()} == {
        "images/1.png": "not named like the labels",
        "images/2.webp": "of another type",
        "masks/1.pgw": "beside a label",
        "masks/README.md": "of another type",
        ".cache/masks/9.png": "hidden",
    }
    unreadable = {f.file for f in report.findings if (f.severity, f.kind) == ("error", "unreadable")}
    assert unreadable == {"d/masks/3.webp", "d/masks/4.png.part", "d/val"}
    assert "do not read .webp" in str(report)
    assert {f.file for f in rl.convert("d", "out", mapping={1: 2}, pattern="masks/*").findings} == unreadable


def test_labels_that_lie_under_the_images_folder_are_checked():
    save("d/train/1_mask.png", with_pixels(9))
    save("d/train/1.png", town(0, 64)[0])
    save("d/val/2_mask.png", scene(0))
    assert found(rl.audit("d", num_classes=4, images="d/train")) == [
        ("d/train/1_mask.png", "error", "undeclared"),
        ("d/val/2_mask.png", "error", "unpaired"),
    ]


def test_an_all_ignored_mask_hides_no_black_and_white_one():
    folder()
    save("d/ignored.png", np.full((64, 64), 255, np.uint8))
    save("d/white.png", town(0, 64)[1][..., 0])
    assert found(rl.audit("d", num_classes=4, ignore_index=255)) == [
        ("d/white.png", "warning", "unlike"),
        ("d/ignored.png", "warning", "all_ignored"),
    ]


@pytest.mark.parametrize(
    ("make", "terms", "kind"),
    [
        (lambda seed: scene(seed, 2 + seed * 2), {"num_classes": 3}, "instance_ids"),
        (lambda seed: np.uint16([7, 23, 26001, 24000])[scene(seed)], {"convention": "cityscapes"}, "instance_ids"),
        (lambda seed: np.uint8([0, 10, 13, 255])[scene(seed)], {"convention": "cityscapes"}, "applied_twice"),
        (lambda seed: np.uint8([0, 255 // (seed + 2), 255, 0])[scene(seed)], {"num_classes": 21}, "stretched"),
    ],
)
def test_causes_that_no_command_can_mend(make, terms, kind):
    folder(make)
    findings = rl.audit("d", **terms).findings
    assert {(f.severity, f.kind, f.fix) for f in findings} == {("error", kind, "")}


def test_an_image_of_another_dtype():
    for case, dtype in enumerate(["int32", "float32", "int32"]):
        save(f"i/{case}.nii", np.stack([scene(0)] * 5).astype(dtype))
        save(f"d/{case}.nii", np.stack([scene(0)] * 5))
    assert found(rl.audit("d", num_classes=4, images="i")) == [("i/1.nii", "warning", "dtype_varies")]


def test_mixed_editions_are_named_and_the_pasted_fix_works():
    write_brats_folder("d", 4, old=[1])
    save("d/e/e-seg.nii.gz", brain(0)[1] % 3)
    report = rl.audit("d", "brats2023")
    stray, mixed = report.findings
    assert (stray.file, stray.kind) == ("d/BraTS20_001/BraTS20_001_seg.nii.gz", "edition")
    assert (report.files_checked, report.files_left_out) == (5, 8)
    assert "3 files fit brats2023" in mixed.message
    assert "1 fit both, and we cannot tell" in mixed.message
    assert found(rl.audit("d", pattern="*seg*")) == [("d", "warning", "mixed_editions")]
    assert main(shlex.split(stray.fix)[1:]) == main(["check", "d_fixed", "--convention", "brats2023"]) == 0
    save("d/e/e-seg.nii.gz", np.arange(8, dtype=np.uint8).reshape(2, 2, 2) % 5)
    assert not any(finding.fix for finding in rl.audit("d", "brats2023").findings)  # it may all be BraTS 2024


def test_a_class_that_no_file_has_is_a_warning():
    folder(lambda seed: scene(seed, 3))
    assert found(rl.audit("d", num_classes=4)) == [("d", "warning", "absent_class")]


def test_a_foreground_that_is_all_ignored_is_an_error():
    folder(lambda seed: scene(seed, 2) * 255)
    assert found(rl.audit("d", num_classes=2, ignore_index=255)) == [("d", "error", "one_class")]
    assert found(rl.audit("d", "binary255")) == []


def test_a_binary_mask_may_have_neither_two_foregrounds_nor_white_first():
    folder(lambda seed: scene(seed, 2) * 255)
    save("d/1.png", np.uint8([[0, 1, 255]]))
    save("d/2.png", scene(0, 2), palette=[255, 255, 255, 0, 0, 0])
    assert found(rl.audit("d", "binary255"))[:2] == [
        ("d/2.png", "error", "palette"),
        ("d/1.png", "error", "two_foregrounds"),
    ]


def test_a_palette_unlike_the_rest():
    folder(palette=list(range(12)))
    save("d/0.png", scene(0), palette=list(range(12))[::-1])
    assert found(rl.audit("d", num_classes=4)) == [("d/0.png", "warning", "unlike")]


def test_interpolation_is_judged_against_the_folder():
    def coarse(seed):
        noise = smooth_noise(np.random.default_rng(seed), (64, 64), 5 + seed / 4)
        return np.digitize(noise, [-0.8, 0, 0.8]).astype(np.uint8)

    folder(coarse)
    assert found(rl.audit("d", num_classes=4)) == []
    folder(lambda seed: cv2.resize(scene(seed) * 3, (90, 90)))
    assert [kind for *_, kind in found(rl.audit("d", num_classes=10))] == ["interpolation"] * 5


def test_segment_numbers_and_layers():
    for name, value in ("a", 3), ("b", 3), ("c", 4):
        nrrd.write(
            f"{name}.seg.nrrd",
            np.full((4, 4, 4), value, np.uint8),
            {"Segment0_LabelValue": str(value), "Segment0_Name": "cyst"},
        )
    assert ("./c.seg.nrrd", "error", "segment_names") in found(rl.audit("."))
    nrrd.write("d.seg.nrrd", np.ones((2, 4, 4, 4), np.uint8), {"kinds": ["list", "domain", "domain", "domain"]})
    assert ("./d.seg.nrrd", "error", "layers") in found(rl.audit("."))


def test_without_a_convention_it_describes_what_is_there():
    save("d/a.nii", np.int16([0, 205, 420, 850] * 2).reshape(2, 2, 2))
    report = rl.audit("d")
    assert report.fits == ["mmwhs"]
    assert "Values: 0, 205, 420, 850." in str(report)


def test_many_distinct_values_are_counted_and_are_no_fault():
    save("e/ids.npy", np.arange(10**5, dtype=np.uint32).reshape(100, -1))
    report = rl.audit("e")
    assert "100,000 distinct values" in str(report)
    assert not report.findings


@pytest.mark.parametrize(
    ("label", "images"),
    [
        ("case_0001.nii.gz", ["case_0001_0000.nii.gz", "case_0001_0001.nii.gz"]),
        ("A-1/A-1-seg.nii.gz", ["A-1/A-1-t1c.nii.gz", "A-1/A-1-t2f.nii.gz"]),
        ("val/7_mask.png", ["val/7_sat.jpg"]),
        ("ulm/ulm_1_19_gtFine_labelIds.png", ["ulm/ulm_1_19_leftImg8bit.png"]),
        ("case_3/segmentation.nii.gz", ["case_3/imaging.nii.gz"]),
        ("label0001.nii", ["img0001.nii"]),
        ("01_manual1.gif", ["01_test.tif"]),
        ("deep/down/x.PNG", ["X.jpeg"]),
    ],
)
def test_pairing_as_real_datasets_name_files(label, images):
    others = ["case_0002_0000.nii.gz", "train/7_sat.jpg", "case_4/imaging.nii.gz", "img0010.nii"]
    assert pairing.pair({label: label}, {name: name for name in images + others}) == {label: images}


def test_images_unpaired_resized_rotated_and_grey():
    folder(count=7)
    for seed in range(1, 8):
        save(f"i/{seed}.jpg", town(seed, 64)[0])
    save("d/1.png", scene(1)[:32])
    save("i/1.jpg", town(1, 64)[0][:, :32])
    save("i/2.jpg", town(2, 64)[0][..., 0])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # a quarter turn
    Image.fromarray(town(3, 64)[0]).save("i/3.jpg", exif=exif)
    report = rl.audit("d", num_classes=4, images="i")
    assert [(f.file, f.kind) for f in report.findings] == [
        ("i/2.jpg", "channels_vary"),
        ("d/0.png", "unpaired"),
        ("i/7.jpg", "unpaired"),
        ("d/1.png", "geometry"),
        ("i/3.jpg", "rotated"),
    ]
    assert "transposed" in str(report)


def findings_off_the_grid(entry, change):
    """Check a label, in two formats, whose affine differs from its image's in one entry."""
    scans, label = brain(0, (20, 24, 28))
    affine = np.diag([2.0, 1, 3, 1])
    save("i/a_0000.nii.gz", np.stack(list(scans.values()), -1), affine)
    affine[entry] += change
    save("d/a.nii.gz", label, affine)
    sitk.WriteImage(sitk.ReadImage("d/a.nii.gz"), "d/a.mha")
    return rl.audit("d", images="i").findings


@pytest.mark.parametrize(("entry", "change"), [((0, 1), 2e-8), ((0, 3), 1e-4)])
def test_grids_may_differ_by_rounding(entry, change):
    assert findings_off_the_grid(entry, change) == []


@pytest.mark.parametrize(
    ("entry", "change", "word"), [((0, 0), 0.5, "spacing"), ((0, 0), -4, "orientation"), ((2, 3), 5, "origin")]
)
def test_what_differs_between_two_grids_is_named(entry, change, word):
    findings = findings_off_the_grid(entry, change)
    assert [finding.file for finding in findings] == ["d/a.mha", "d/a.nii.gz"]
    assert all(f"its {word}" in finding.message for finding in findings)


def test_the_command_its_reports_and_markup_in_names(capsys):
    evil = "[bold]<img src=x onerror=1>\x1b[2J"
    with open("classes.csv", "w") as table:
        table.write(f"id,name\n0,{evil}\n1,b\n2,c\n3,d\n")
    for number in range(1000):
        save(f"d/{evil}{number:03}.png", with_pixels(9)[:16, :16])
    command = ["check", "d", "--convention", "classes.csv", "--html", "r.html", "--json"]
    assert main([*command, "a.json", "--workers", "1"]) == main([*command, "b.json", "--workers", "2"]) == 1
    out = capsys.readouterr().out
    assert len(out.splitlines()) <= 2 * 24
    assert "\x1b" not in out
    assert "[bold]<img src=x onerror=1>\\x1b[2J000" in out
    report = json.loads(Path("a.json").read_text())
    html = Path("r.html").read_text()
    assert report == json.loads(Path("b.json").read_text())
    assert (report["format"], report["files_checked"], len(report["findings"])) == (1, 1000, 1000)
    assert report["findings"][0].keys() >= {"file", "severity", "kind", "message"}
    assert "<img src=x" not in html
    assert "&lt;img src=x" in html
    assert html.count('src="data:image/png') == 8


@pytest.mark.parametrize(
    "words",
    [
        "absent",
        "empty",
        "d --pattern x*",
        "d --convention brats",
        "d --num-classes 0",
        "d --json d/0.png",
        "d --convention drive --ignore-index 255",
    ],
)
def test_wrong_use_exits_2(words, capsys):
    folder()
    os.mkdir("empty")
    assert main(["check", *words.split()]) == 2
    assert capsys.readouterr().err.startswith("remaplabels:")


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["--version"])
    assert stopped.value.code == 0
    assert capsys.readouterr().out == f"remaplabels {rl.__version__}\n"


@pytest.mark.parametrize("command", ["", "check", "convert", "list", "show", "demo"])
def test_the_help_of_each_argument_is_written_as_a_sentence(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")  # so that no sentence is wrapped
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    # An argument's help starts in a column of its own, on its line or on the next.
    helps = re.findall(r"(?m)^ {2,4}\S.*? {2,}(\S.*)$|^ {10,}(\S.*)$", capsys.readouterr().out.partition("\n\n")[2])
    assert helps
    for beside, below in helps:
        assert re.fullmatch(r"[A-Z].*\.", beside or below)


def fragile(number):
    if number in (3, 70):
        os._exit(1)
    return number


def test_a_file_that_kills_its_worker_ends_nothing():
    with pool.Pool(2) as processes:
        results = processes.run("", fragile, range(80), lambda item, why: why)
    assert [n for n, result in enumerate(results) if result != n] == [3, 70]
    assert "died" in results[3]


def test_the_pool_runs_on_the_users_executor():
    with ThreadPoolExecutor(2) as threads:
        assert pool.Pool(None, threads).run("", abs, [-1, -2], None) == [1, 2]


def checked_with_two_workers():
    return rl.audit("d", num_classes=4, workers=2).ok


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_pool_works_in_a_daemon_and_leaves_the_users_executor_alone():
    folder()
    with multiprocessing.get_context("fork").Pool(1) as daemons:
        assert daemons.apply(checked_with_two_workers)
    own = loky.get_reusable_executor(1)
    worker = own.submit(os.getpid).result()
    assert checked_with_two_workers()
    assert own.submit(os.getpid).result() == worker
    own.shutdown()


def test_real_folders_come_out_clean(real):
    conventions = {
        "brats2024-posttreatment": "brats2024",
        "pascal-voc": "voc",
        "drive": "drive",
        "cityscapes": "cityscapes",
    }
    for name, convention in conventions.items():
        assert found(rl.audit(real / name, convention)) == []
    assert found(rl.audit(real / "upenn-gbm", "brats2021", images=real / "upenn-gbm")) == []
    for name in "dsb2018-nuclei", "freesurfer-ids-synthseg", "brats2012-mha", "pyradiomics-nrrd", "kaggle-tgs-salt":
        assert found(rl.audit(real / name)) == []


def test_the_demo(capsys):
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    assert "label 4 is outside 0..3" in out
    assert "2 errors" in out
    assert out.endswith("No problems found.\n")


def test_a_rounded_id_does_not_pass_because_an_integer_file_held_the_same_number(tmp_path):
    for name, dtype in ("a", "int32"), ("b", "float32"):
        np.save(tmp_path / f"{name}.npy", np.array([[0, 2**24]] * 16, dtype).repeat(8, 1))
    findings = rl.audit(tmp_path, workers=1).findings
    assert [finding.file[-5:] for finding in findings if "too large for float32" in finding.detail] == ["b.npy"]


def test_a_black_and_white_dataset_may_have_three_equal_channels(tmp_path):
    Image.fromarray(np.uint8([[[0] * 3, [255] * 3]] * 16).repeat(8, 1)).save(tmp_path / "a_segmentation.png")
    assert not rl.audit(tmp_path, convention="isic").findings
