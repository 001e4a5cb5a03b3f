"""Whatever fix is printed can be pasted: each label then equals the truth, or is not written."""

import os
import re
import shlex
from pathlib import Path

import nibabel
import numpy as np
import pytest
from damage import BEYOND_MENDING, DAMAGES, MENDABLE, check, load, save, true_masks
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main
from remaplabels.synthetic import write_brats_folder, write_town_folder

KINDS_OF_TRUTH = [(2, None), (2, 255), (3, None), (4, None), (4, 255), (5, -100), (8, None), (21, 255), (21, None)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fixes(report):
    return sorted({finding.fix for finding in report.findings} - {""})


def paste(fix):
    return main(shlex.split(fix)[1:])


def bands(*values, dtype="uint8"):
    return np.tile(np.array(values, dtype).repeat(8), (16, 1))


def assert_the_fix_is_true(fix, truth, damaged):
    """Returns the names of the files that it wrote."""
    status = paste(fix)
    assert fix.startswith("remaplabels convert d d_fixed "), fix
    written = {path.stem: load(path) for path in Path("d_fixed").iterdir() if not path.is_symlink()}
    for name, labels in written.items():
        np.testing.assert_array_equal(labels, truth.masks[name], err_msg=f"{fix}: {name}, {damaged}")
    assert truth.masks.keys() - written.keys() <= damaged.keys()
    assert check("d_fixed", truth).ok
    assert (status == 0) == (len(written) == len(truth.masks)) or "--link" in fix
    return written.keys()


@pytest.mark.parametrize("seed", range(150))
def test_mixed_damage(seed):
    rng = np.random.default_rng(seed)
    truth = true_masks(rng, *KINDS_OF_TRUTH[seed % len(KINDS_OF_TRUTH)])
    suitable = [name for name, damage in DAMAGES.items() if damage.suits(truth)]
    damaged = {}
    for kind in rng.choice(suitable, rng.integers(1, 4), replace=False):
        names = list(truth.masks) if DAMAGES[kind].everywhere else rng.choice(list(truth.masks), rng.integers(1, 5))
        damaged = (
            dict.fromkeys(names, kind) | damaged if DAMAGES[kind].everywhere else damaged | dict.fromkeys(names, kind)
        )
    everywhere = next((kind for kind in damaged.values() if DAMAGES[kind].everywhere), None)
    for name, mask in truth.masks.items():
        kind = damaged.get(name)
        if everywhere and kind != everywhere and not DAMAGES[kind].everywhere:
            mask = DAMAGES[everywhere].apply(mask, truth)  # the two faults pile up
            kind = kind if kind in ("three channels", "nearly whole", "cut short", "resized") else None
        save("d", name, DAMAGES[kind].apply(mask, truth) if kind else mask)

    report = check("d", truth)

    assert len(fixes(report)) <= 1
    assert len({finding.file for finding in report.findings}) == len(report.findings)
    for fix in fixes(report):
        assert_the_fix_is_true(fix, truth, damaged)


@pytest.mark.parametrize(
    ("kind", "share"), [(kind, "all") for kind in MENDABLE] + [(kind, "some") for kind in MENDABLE if kind != "jpeg"]
)
def test_each_common_fault_gets_a_fix(kind, share):
    damage, tried = MENDABLE[kind], 0
    for number, terms in enumerate(KINDS_OF_TRUTH):
        truth = true_masks(np.random.default_rng(number), *terms)
        if not damage.suits(truth):
            continue
        os.mkdir(f"{number}")
        os.chdir(f"{number}")
        damaged = dict.fromkeys(list(truth.masks)[:: 1 if share == "all" or damage.everywhere else 3], kind)
        for name, mask in truth.masks.items():
            save("d", name, damage.apply(mask, truth) if name in damaged else mask)
        report = check("d", truth)
        assert len(fixes(report)) == 1, report
        assert assert_the_fix_is_true(fixes(report)[0], truth, damaged) == truth.masks.keys()
        os.chdir("..")
        tried += 1
    assert tried


@pytest.mark.parametrize("kind", BEYOND_MENDING)
def test_what_cannot_be_mended_is_an_error_with_no_fix(kind):
    truth = true_masks(np.random.default_rng(0), 21)
    damage = BEYOND_MENDING[kind]
    for name, mask in truth.masks.items():
        save("d", name, damage.apply(mask, truth) if damage.everywhere or name == "case_3" else mask)
    report = check("d", truth)
    assert not report.ok and fixes(report) == []


@pytest.mark.parametrize("seed", range(len(KINDS_OF_TRUTH) * 3))
def test_a_clean_folder_gets_no_finding(seed):
    truth = true_masks(np.random.default_rng(seed), *KINDS_OF_TRUTH[seed % len(KINDS_OF_TRUTH)])
    for name, mask in truth.masks.items():
        save("d", name, mask)
    assert check("d", truth).findings == []


def test_a_fix_mends_what_it_can_and_leaves_out_the_rest():
    truth = true_masks(np.random.default_rng(0), 3)
    for name, mask in truth.masks.items():
        save("d", name, mask * 40)
    save("d", "case_6", b"\x89PNG")
    save("d", "case_7", np.where(np.eye(48, dtype=bool) & (np.arange(48) < 3), 7, truth.masks["case_7"]))
    report = check("d", truth)
    assert fixes(report) == ["remaplabels convert d d_fixed --map 40:1,80:2 --num-classes 3"]
    assert "leaves out 2 files" in str(report)
    assert [f.file for f in report.findings if not f.fix] == ["d/case_6.png", "d/case_7.png"]
    assert len(assert_the_fix_is_true(fixes(report)[0], truth, {"case_6": "", "case_7": ""})) == 6


def test_one_padded_tile_among_masks_with_ignore():
    save("d", "empty", bands(0, 255, 0))
    for number in range(3):
        save("d", number, bands(0, 255, 1))
    assert fixes(rl.audit("d", num_classes=2)) == ["remaplabels check d --num-classes 2 --ignore-index=255"]


ROWS, COLUMNS = np.ogrid[:48, :48]
PADDINGS = {
    "two sides": (ROWS >= 30) | (COLUMNS >= 40),
    "a rotation's corners": abs(ROWS - 24) + abs(COLUMNS - 24) > 36,
    "a field of view": np.hypot(ROWS - 24, COLUMNS - 24) > 22,
    "a swath's edge": ROWS + 3 * COLUMNS > 130,
}


@pytest.mark.parametrize("padding", PADDINGS.values(), ids=PADDINGS)
def test_padding_and_foreground_are_two_readings_of_one_white_tile(padding):
    for name, mask in true_masks(np.random.default_rng(0), 2).masks.items():
        save("d", name, mask)
    save("d", "edge", padding * 255)
    report = rl.audit("d", num_classes=2)
    assert fixes(report) == [] and "two readings" in str(report)


def test_three_in_some_files_and_four_in_others_have_two_readings_unless_they_are_brats():
    for number in range(4):
        save("d", f"liver_{number}", bands(0, 1, 2, 3 + number % 2))
    report = rl.audit("d", num_classes=4)
    assert fixes(report) == [] and "--num-classes 5" in str(report) and "--map=4:3" in str(report)
    assert fixes(rl.audit("d", "brats2023")) == ["remaplabels convert d d_fixed --map 4:3"]


def test_a_palette_with_white_first_gets_no_command():
    os.mkdir("d")
    picture = Image.fromarray(bands(255, 0, 255))
    picture.putpalette([255] * 3 + [0] * 3 * 255)
    picture.save("d/a.png")
    assert [(f.kind, f.fix) for f in rl.audit("d", num_classes=2).findings] == [("palette", "")]


def test_a_class_count_is_raised_for_a_class_and_not_for_a_slip():
    for number in range(6):
        save("d", number, bands(0, 1, 2))
    slip = bands(0, 1, 2)
    slip[3, 4:7] = 3
    save("d", "slip", slip)
    assert [(f.kind, f.fix) for f in rl.audit("d", num_classes=3).findings] == [("undeclared", "")]
    for number in range(3):
        save("d", number, bands(0, 1, 2, 3))
    assert fixes(rl.audit("d", num_classes=3)) == ["remaplabels check d --num-classes 4"]


def test_two_classes_that_never_meet_are_not_joined():
    for number in range(8):
        save("d", number, bands(0, 1 + number % 4))
    assert fixes(rl.audit("d", num_classes=4)) == ["remaplabels check d --num-classes 5"]


COLORS = np.uint8([(0, 0, 0), (255, 0, 0), (0, 128, 0), (250, 200, 0)])


@pytest.mark.parametrize("header", ["name,r,g,b", "id,name,r,g,b"])
@pytest.mark.parametrize(
    ("faults", "is_mended"), [(["noisy"], True), (["grainy"] * 3, True), (["bgr"] * 3, True), (["bgr", "noisy"], False)]
)
def test_colours(header, faults, is_mended):
    rows = [f"{i},c{i},{r},{g},{b}" if "id" in header else f"c{i},{r},{g},{b}" for i, (r, g, b) in enumerate(COLORS)]
    Path("c.csv").write_text("\n".join([header, *rows]))
    labels = bands(0, 1, 2, 3)
    for number, fault in enumerate([*faults, None, None][:3]):
        picture = COLORS[labels][..., :: -1 if fault == "bgr" else 1].copy()
        if fault == "noisy":
            picture[3, 9] = 250, 3, 2
        elif fault == "grainy":
            picture = (picture + np.random.default_rng(0).integers(-2, 3, picture.shape)).clip(0, 255)
        save("d", number, picture)
    found = fixes(rl.audit("d", "c.csv"))
    assert len(found) == is_mended
    for fix in found:
        assert paste(fix) == 0 and rl.audit("d_fixed", "c.csv").findings == []
        for path in Path("d_fixed").iterdir():
            np.testing.assert_array_equal(rl.Convention.from_file("c.csv").to_train()(load(path)), labels)


def test_each_folder_gets_its_own_command_and_a_free_name():
    save("m", "a", bands(0, 1))
    save("m_val", "a", bands(0, 255))
    os.mkdir("m_val_fixed")
    assert fixes(rl.audit(["m", "m_val"], num_classes=2)) == [
        "remaplabels convert m_val m_val_fixed2 --from binary255 --to train"
    ]


def test_files_that_a_shell_listed_get_one_command():
    for number in range(3):
        save("-m", number, bands(0, 255))
    (fix,) = fixes(rl.audit([f"-m/{number}.png" for number in range(3)], num_classes=2))
    assert paste(fix) == 0 and rl.audit("-m_fixed", num_classes=2).files_checked == 3


@pytest.mark.parametrize("terms", [{"convention": "brats2023"}, {"num_classes": 4}])
def test_the_fix_for_labels_among_their_images_can_be_trained_on(terms):
    write_brats_folder("d", 3, old=[1])
    Path("d/survival.csv").write_text("case,days")
    (fix,) = fixes(rl.audit("d", **terms))
    assert fix.endswith("--link") and paste(fix) == 0
    assert rl.audit("d_fixed", "brats2023", images="d_fixed").findings == []
    for path in Path("d").rglob("*.*"):
        new = Path("d_fixed", *path.parts[1:])
        assert new.is_symlink() == ("seg" not in path.name) and new.samefile(path) == new.is_symlink()
    assert paste(fix) == 0


def test_the_fix_for_labels_under_the_images_folder():
    write_town_folder("town", 3)
    (fix,) = fixes(rl.audit("town/masks", num_classes=2, images="town"))
    assert paste(fix) == 0
    assert rl.audit("town_fixed/masks", num_classes=2, images="town_fixed").findings == []


def test_scans_are_left_out_by_a_pattern_that_is_found():
    write_brats_folder("d", 2, old=[])
    (fix,) = fixes(rl.audit("d", num_classes=4))
    assert fix == "remaplabels check d --num-classes 4 --pattern '*seg.nii.gz'" and paste(fix) == 0


def volume(path, *values):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.stack([bands(0, *values)] * 4), np.eye(4)), path)


def test_names_tell_the_edition_where_values_cannot():
    volume("d/BraTS-GLI-00001-100-seg.nii.gz", 2, 4)
    report = rl.audit("d", "brats2023")
    assert fixes(report) == ["remaplabels check d --convention brats2024"] and "brats2021" not in str(report)
    assert [(f.kind, "resection_cavity" in f.detail) for f in rl.audit("d", "brats2021").findings] == [
        ("edition", True)
    ]


def test_another_file_tells_the_edition():
    volume("d/a_seg.nii.gz", 2, 4)
    volume("d/b_seg.nii.gz", 1, 2, 3, 4)
    report = rl.audit("d", "brats2023")
    assert fixes(report) == [] and "brats2021" not in str(report) and len(report.findings) == 2


def test_the_real_brats_2024_files(real):
    report = rl.audit(real / "brats2024-posttreatment", "brats2023")
    (fix,) = fixes(report)
    assert fix.endswith("--convention brats2024") and "brats2021" not in str(report) and paste(fix) == 0
    assert not rl.convert(real / "brats2024-posttreatment", "out", mapping={4: 3}).ok and not os.path.exists("out")


def test_advice_names_only_options_that_its_command_has(capsys):
    truth = true_masks(np.random.default_rng(0), 2)
    for name, (kind, damage) in zip(range(100), DAMAGES.items(), strict=False):
        if kind not in ("greys", "from one"):
            save("d", name, damage.apply(truth.masks["case_0"], truth))
    save("d", "ignored", bands(0, 1, -1, dtype="int16"))
    options = {}
    for command in "check", "convert":
        with pytest.raises(SystemExit):
            main([command, "--help"])
        options[command] = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))

    checked = " ".join(finding.advice for finding in rl.audit("d", num_classes=2).findings)
    converted = " ".join(finding.advice for finding in rl.convert("d", "out", from_="lits", to="train").findings)

    assert set(re.findall(r"(?<!convert )--[a-z-]+", checked)) <= options["check"]
    assert (
        set(re.findall(r"(?<=convert )--[a-z-]+", checked)) | set(re.findall(r"--[a-z-]+", converted))
        <= options["convert"]
    )
    assert not re.search(r"(?<![-\w(])\w+=|[a-z]Labels", checked + converted)


def test_a_name_that_cannot_be_pasted_gets_no_command():
    os.mkdir("a\nb")
    Image.fromarray(bands(0, 255)).save("a\nb/0.png")
    assert fixes(rl.audit("a\nb", num_classes=2)) == []
