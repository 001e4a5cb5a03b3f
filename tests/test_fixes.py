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

pytestmark = pytest.mark.usefixtures("in_a_folder")

# The class count and the ignore value of each.
KINDS_OF_TRUTH = [(2, None), (2, 255), (3, None), (4, None), (4, 255), (5, -100), (8, None), (21, 255), (21, None)]
# The damage that a file can have on top of one that the whole dataset has.
PILES_UP = "three channels", "nearly whole", "cut short", "resized"


def fixes(report):
    return sorted({finding.fix for finding in report.findings} - {""})


def paste(fix):
    """Run a printed command, and return its exit status."""
    return main(shlex.split(fix)[1:])


def bands(*values, dtype="uint8"):
    return np.tile(np.array(values, dtype).repeat(8), (16, 1))


def truth_for(seed, rng):
    num_classes, ignore = KINDS_OF_TRUTH[seed % len(KINDS_OF_TRUTH)]
    return true_masks(rng, num_classes, ignore)


def save_masks(truth, damage=None, damaged=()):
    """Write the folder "d", with the damage done to the masks that are named."""
    for name, mask in truth.masks.items():
        if name in damaged:
            save("d", name, damage.apply(mask, truth))
        else:
            save("d", name, mask)


def assert_the_fix_is_true(fix, truth, damaged):
    """Paste the fix, and return the names of the files that it wrote. It may leave out only damaged ones."""
    status = paste(fix)
    assert fix.startswith("remaplabels convert d d_fixed "), fix
    written = {path.stem: load(path) for path in Path("d_fixed").iterdir() if not path.is_symlink()}
    for name, labels in written.items():
        np.testing.assert_array_equal(labels, truth.masks[name], err_msg=f"{fix}: {name}, {damaged}")
    assert truth.masks.keys() - written.keys() <= set(damaged)
    assert check("d_fixed", truth).ok
    if "--link" not in fix:
        wrote_all = len(written) == len(truth.masks)
        assert (status == 0) == wrote_all
    return written.keys()


def draw_damage(rng, truth):
    """The kind of damage of each damaged mask, from up to three kinds."""
    suitable = [kind for kind, damage in DAMAGES.items() if damage.suits(truth)]
    damaged = {}
    for kind in rng.choice(suitable, rng.integers(1, 4), replace=False):
        if DAMAGES[kind].everywhere:
            for name in truth.masks:
                damaged.setdefault(name, kind)
        else:
            for name in rng.choice(list(truth.masks), rng.integers(1, 5)):
                damaged[name] = kind
    return damaged


def with_mixed_damage(truth, damaged):
    """What is stored for each mask: with the damage of the whole dataset first, and then its own."""
    shared = next((kind for kind in damaged.values() if DAMAGES[kind].everywhere), None)
    stored = {}
    for name, mask in truth.masks.items():
        own = damaged.get(name)
        if shared:
            mask = DAMAGES[shared].apply(mask, truth)
            if own in PILES_UP:
                mask = DAMAGES[own].apply(mask, truth)
        elif own:
            mask = DAMAGES[own].apply(mask, truth)
        stored[name] = mask
    return stored


@pytest.mark.parametrize("seed", range(150))
def test_mixed_damage_gets_at_most_one_fix_and_it_is_true(seed):
    rng = np.random.default_rng(seed)
    truth = truth_for(seed, rng)
    damaged = draw_damage(rng, truth)
    for name, stored in with_mixed_damage(truth, damaged).items():
        save("d", name, stored)

    report = check("d", truth)

    assert len(fixes(report)) <= 1
    assert len({finding.file for finding in report.findings}) == len(report.findings)
    for fix in fixes(report):
        assert_the_fix_is_true(fix, truth, damaged)


@pytest.mark.parametrize("share", ["all", "some"])
@pytest.mark.parametrize("kind", MENDABLE)
def test_each_common_fault_gets_a_fix(kind, share):
    damage = MENDABLE[kind]
    tried = 0
    for number in range(len(KINDS_OF_TRUTH)):
        truth = truth_for(number, np.random.default_rng(number))
        if not damage.suits(truth):
            continue
        os.mkdir(f"{number}")
        os.chdir(f"{number}")
        damaged = list(truth.masks)
        if share == "some" and not damage.everywhere:
            damaged = damaged[::3]
        save_masks(truth, damage, damaged)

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
    if damage.everywhere:
        save_masks(truth, damage, truth.masks)
    else:
        save_masks(truth, damage, ["case_3"])
    report = check("d", truth)
    assert not report.ok
    assert fixes(report) == []


@pytest.mark.parametrize("seed", range(len(KINDS_OF_TRUTH) * 3))
def test_a_clean_folder_gets_no_finding(seed):
    truth = truth_for(seed, np.random.default_rng(seed))
    save_masks(truth)
    assert check("d", truth).findings == []


def test_a_fix_mends_what_it_can_and_leaves_out_the_rest():
    truth = true_masks(np.random.default_rng(0), 3)
    for name, mask in truth.masks.items():
        save("d", name, mask * 40)
    save("d", "case_6", b"\x89PNG")
    with_strays = truth.masks["case_7"].copy()
    with_strays[[0, 1, 2], [0, 1, 2]] = 7
    save("d", "case_7", with_strays)
    report = check("d", truth)
    assert fixes(report) == ["remaplabels convert d d_fixed --map 40:1,80:2 --num-classes 3"]
    assert "leaves out 2 files" in str(report)
    assert [f.file for f in report.findings if not f.fix] == ["d/case_6.png", "d/case_7.png"]
    assert len(assert_the_fix_is_true(fixes(report)[0], truth, ["case_6", "case_7"])) == 6


def test_a_padded_tile_among_masks_with_ignore_is_not_taken_for_foreground():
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
    save_masks(true_masks(np.random.default_rng(0), 2))
    save("d", "edge", padding * 255)
    report = rl.audit("d", num_classes=2)
    assert fixes(report) == []
    assert "two readings" in str(report)


def test_three_in_some_files_and_four_in_others_have_two_readings_unless_they_are_brats():
    for number in range(4):
        save("d", f"liver_{number}", bands(0, 1, 2, 3 + number % 2))
    report = rl.audit("d", num_classes=4)
    assert fixes(report) == []
    assert "--num-classes 5" in str(report)
    assert "--map=4:3" in str(report)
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
TABLES = {
    "without ids": "name,r,g,b\nc0,0,0,0\nc1,255,0,0\nc2,0,128,0\nc3,250,200,0",
    "with ids": "id,name,r,g,b\n0,c0,0,0,0\n1,c1,255,0,0\n2,c2,0,128,0\n3,c3,250,200,0",
}


def painted(labels, fault):
    picture = COLORS[labels]
    if fault == "bgr":
        picture = picture[..., ::-1]
    elif fault == "noisy":
        picture[3, 9] = 250, 3, 2
    elif fault == "grainy":
        grain = np.random.default_rng(0).integers(-2, 3, picture.shape)
        picture = (picture + grain).clip(0, 255)
    return picture


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    ("faults", "fix_count"),
    [
        (["noisy", None, None], 1),
        (["grainy", "grainy", "grainy"], 1),
        (["bgr", "bgr", "bgr"], 1),
        (["bgr", "noisy", None], 0),
    ],
)
def test_colours_are_mended_where_one_fault_explains_them(table, faults, fix_count):
    Path("c.csv").write_text(table)
    labels = bands(0, 1, 2, 3)
    for number, fault in enumerate(faults):
        save("d", number, painted(labels, fault))
    found = fixes(rl.audit("d", "c.csv"))
    assert len(found) == fix_count
    for fix in found:
        assert paste(fix) == 0
        assert rl.audit("d_fixed", "c.csv").findings == []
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
    assert paste(fix) == 0
    assert rl.audit("-m_fixed", num_classes=2).files_checked == 3


@pytest.mark.parametrize("terms", [{"convention": "brats2023"}, {"num_classes": 4}])
def test_the_fix_for_labels_among_their_images_can_be_trained_on(terms):
    write_brats_folder("d", 3, old=[1])
    Path("d/survival.csv").write_text("case,days")
    (fix,) = fixes(rl.audit("d", **terms))
    assert fix.endswith("--link")
    assert paste(fix) == 0
    assert rl.audit("d_fixed", "brats2023", images="d_fixed").findings == []
    for path in Path("d").rglob("*.*"):
        new = Path("d_fixed", *path.parts[1:])
        is_label = "seg" in path.name
        assert new.is_symlink() != is_label
        assert new.samefile(path) != is_label
    assert paste(fix) == 0  # it can be run twice


def test_the_fix_for_labels_under_the_images_folder_keeps_them_paired():
    write_town_folder("town", 3)
    (fix,) = fixes(rl.audit("town/masks", num_classes=2, images="town"))
    assert paste(fix) == 0
    assert rl.audit("town_fixed/masks", num_classes=2, images="town_fixed").findings == []


def test_scans_are_left_out_by_a_pattern_that_is_found():
    write_brats_folder("d", 2, old=[])
    (fix,) = fixes(rl.audit("d", num_classes=4))
    assert fix == "remaplabels check d --num-classes 4 --pattern '*seg.nii.gz'"
    assert paste(fix) == 0


def save_volume(path, *values):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.stack([bands(0, *values)] * 4), np.eye(4)), path)


def test_names_tell_the_edition_where_values_cannot():
    save_volume("d/BraTS-GLI-00001-100-seg.nii.gz", 2, 4)
    report = rl.audit("d", "brats2023")
    assert fixes(report) == ["remaplabels check d --convention brats2024"]
    assert "brats2021" not in str(report)
    (finding,) = rl.audit("d", "brats2021").findings
    assert finding.kind == "edition"
    assert "resection_cavity" in finding.detail


def test_another_file_tells_the_edition():
    save_volume("d/a_seg.nii.gz", 2, 4)
    save_volume("d/b_seg.nii.gz", 1, 2, 3, 4)
    report = rl.audit("d", "brats2023")
    assert fixes(report) == []
    assert "brats2021" not in str(report)
    assert len(report.findings) == 2


def test_real_brats_2024_files_are_not_taken_for_2021(real):
    report = rl.audit(real / "brats2024-posttreatment", "brats2023")
    (fix,) = fixes(report)
    assert fix.endswith("--convention brats2024")
    assert "brats2021" not in str(report)
    assert paste(fix) == 0
    assert not rl.convert(real / "brats2024-posttreatment", "out", mapping={4: 3}).ok
    assert not os.path.exists("out")


def test_advice_names_only_options_that_its_command_has(capsys):
    truth = true_masks(np.random.default_rng(0), 2)
    for name, (kind, damage) in enumerate(DAMAGES.items()):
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
    assert set(re.findall(r"(?<=convert )--[a-z-]+", checked)) <= options["convert"]
    assert set(re.findall(r"--[a-z-]+", converted)) <= options["convert"]
    python_keyword_or_class = r"(?<![-\w(])\w+=|[a-z]Labels"
    assert not re.search(python_keyword_or_class, checked + converted)


def test_a_name_that_cannot_be_pasted_gets_no_command():
    os.mkdir("a\nb")
    Image.fromarray(bands(0, 255)).save("a\nb/0.png")
    assert fixes(rl.audit("a\nb", num_classes=2)) == []
