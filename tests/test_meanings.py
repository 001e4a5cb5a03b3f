"""``to``, ``keep``, ``merge`` and ``shared_with``, case by case. ``test_pairs`` has what holds for all."""

import json
import subprocess
import sys

import numpy as np
import pytest

import remaplabels as rl

get = rl.get_convention


def table(name, *names):
    return rl.Convention(name, [rl.Label(label, value, value) for value, label in enumerate(names)])


@pytest.mark.parametrize(
    ("source", "target", "values", "expected"),
    [
        ("lits", "btcv", [1, 2], [6, 6]),
        ("btcv", "kits23", [0, 2, 3], [0, 1, 1]),
        ("totalsegmentator_v2", "amos", [22, 23, 24], [15, 3, 2]),
        ("totalsegmentator_v2", "total_mr", [10, 13, 27], [10, 11, 19]),
        ("mmwhs", "totalsegmentator_v2", [205, 500, 820], [51, 51, 52]),
        ("brats2021", "brats2024", [0, 1, 2, 4], [0, 1, 2, 3]),  # there is no cavity before surgery
        ("brats2024_ped", "brats2023_ped", [0, 1, 2, 3, 4], [0, 3, 1, 1, 2]),
        ("xbd", "inria", [0, 1, 4], [0, 255, 255]),
        ("nlcd", "esa_worldcover", [11, 41, 42, 250], [80, 10, 10, 0]),
        ("ade20k", "coco_stuff164k", [15, 28, 34], [111, 132, 109]),  # not the door, mirror and desk that it removed
        ("coco_stuff164k", "cityscapes_trainids", [156, 95, 168, 139], [10, 2, 8, 1]),
        ("cityscapes", "voc", [24, 25, 0, 9], [15, 15, 255, 255]),
        ("cityscapes", "gta5", [4, 9], [4, 9]),
        ("synapse8", "btcv", [0, 5], [0, 5]),
    ],
)
def test_a_part_goes_to_its_whole(source, target, values, expected):
    assert get(source).to(target)(values).tolist() == expected


def test_a_background_that_hides_a_class_is_refused_until_it_is_told_where_to_go():
    spleen = get("msd_task09_spleen")
    with pytest.raises(rl.UnknownLabelError, match=r"(?s)label 0 .*btcv labels as right_kidney.* and 7 more"):
        spleen.to("btcv")([0, 1])
    for missing, expected in ("ignore", 255), ("background", 0), ({"background": 99}, 99), ({"*": "ignore"}, 255):
        assert spleen.to("btcv", missing=missing)([0, 1]).tolist() == [expected, 1]


def test_other_backgrounds_that_hide_a_class_are_refused():
    for source, target in ("totalsegmentator_v2", "amos"), ("voc", "cityscapes"), ("acdc", "mmwhs"):
        with pytest.raises(rl.UnknownLabelError, match="'background'"):
            get(source).to(target)([0])
    with pytest.raises(rl.UnknownLabelError, match="resection_cavity"):
        get("brats2024").keep("edema", "enhancing_tumor", "necrotic_core").to("brats2024")([0])


def test_a_default_may_be_the_foreground_but_makes_no_organ_of_a_background():
    assert get("inria").to("binary255", missing="foreground")([0, 255]).tolist() == [0, 255]
    with pytest.raises(rl.UnknownLabelError):
        get("msd_task09_spleen").to("btcv", missing="liver")([0])


def test_missing_names_some_classes_and_gives_a_default_for_the_rest():
    chain = get("amos").to("btcv", missing={"duodenum": "stomach", "background": "background", "*": "ignore"})
    assert chain([0, 6, 13, 14, 15]).tolist() == [0, 6, 7, 255, 255]
    assert get("camvid11").to("inria", missing={"pole": "building", "*": -1})([[(0, 0, 64)]]).tolist() == [[255]]
    with pytest.raises(rl.ConventionError, match="Did you mean 'duodenum'"):
        get("amos").to("btcv", missing={"duodenom": "stomach"})


def test_a_default_puts_into_a_class_neither_the_ignored_nor_what_may_be_another_class():
    with pytest.raises(rl.UnknownLabelError, match=r"'no_data'.*missing=\{'no_data': -1\}"):
        get("loveda").to("inria", missing="background")([0])
    assert get("loveda").to("inria", missing={"no_data": "background"})([0]).tolist() == [0]
    assert get("cityscapes").to("voc", missing="background")([0, 7]).tolist() == [255, 0]
    with pytest.raises(rl.UnknownLabelError, match="any of right_kidney, left_kidney") as error:
        get("kits23").to("btcv", missing="background")([0, 1])
    assert "background" not in str(error.value)
    assert "ignore" not in str(error.value)
    assert get("kits23").to("btcv", missing="ignore")([1]).tolist() == [255]


@pytest.mark.parametrize("missing", ["ignore", {"road": "ignore"}, {"*": "ignore"}, 255])
def test_an_ignore_value_that_is_a_class_is_refused(missing):
    with pytest.raises(rl.ConventionError, match="255 cannot mark pixels to ignore in inria, where it is 'building'"):
        get("loveda").to("inria", missing=missing)


def test_keep_takes_in_parts_unless_they_are_named():
    assert get("kits23").keep("kidney").to_train()([0, 1, 2, 3]).tolist() == [0, 1, 1, 1]
    assert get("kits23").keep("kidney_cyst", "kidney").to_train()([0, 1, 2, 3]).tolist() == [0, 2, 2, 1]
    assert get("kits23").keep("kidney_tumor").to_train()([0, 1, 2, 3]).tolist() == [0, 0, 1, 0]
    assert get("totalsegmentator_v2").keep("left_kidney").from_train()([0, 1]).tolist() == [0, 3]


def test_a_kept_whole_of_several_labels_has_no_way_back():
    kidneys = get("btcv").keep("kidney")
    assert kidneys.to_train()([2, 3, 6]).tolist() == [1, 1, 0]
    with pytest.raises(rl.ConventionError, match="several labels for 'kidney'"):
        kidneys.from_train()


def test_keep_refuses_classes_that_it_cannot_make():
    with pytest.raises(rl.ConventionError, match="only a part of 'liver'"):
        get("msd_task08_hepatic_vessel").keep("liver")
    with pytest.raises(rl.ConventionError, match="leave nothing of 'kidney'"):
        get("btcv").keep("kidney", "left_kidney", "right_kidney")
    with pytest.raises(rl.ConventionError, match="the same class"):
        get("totalsegmentator_v2").keep("left_kidney", "kidney_left")
    with pytest.raises(rl.ConventionError, match="share none"):
        get("btcv").keep(get("btcv").shared_with("voc"))


def test_keep_calls_background_only_what_is_surely_none_of_its_classes():
    kept = get("mapillary_vistas_v1_2").keep("background", "road")
    assert kept.to_train()([13, 24, 7, 27, 65]).tolist() == [1, 1, 255, 0, 255]  # 7 is a bike lane
    assert kept.from_train()([0, 1]).tolist() == [65, 13]
    assert get("open_earth_map").keep("background", "road").to_train()([0, 4, 8]).tolist() == [255, 1, 0]
    sided = table("sided", "background", "left_kidney", "right_kidney", "kidney_tumor")
    assert sided.keep("left_kidney").to_train()([1, 2, 3]).tolist() == [1, 0, 255]


def test_a_background_with_no_label_still_keeps_the_numbering():
    cars = table("cars", "car", "bus")
    common = cars.shared_with("voc")
    assert cars.keep(common).to_train()([0, 1]).tolist() == get("voc").keep(common).to_train()([7, 6]).tolist()


def test_regions_that_survive_are_kept():
    kits = get("kits23")
    merged = kits.merge({"mass": ["kidney_cyst", "kidney_tumor"]})
    assert merged.region_names == ("kidney_and_mass", "mass")
    channels = merged.to_regions()([0, 1, 2, 3])
    assert channels.tolist() == [[0, 1, 1, 1], [0, 0, 1, 1]]
    assert merged.from_regions()(channels).tolist() == [0, 1, 3, 3]
    assert kits.keep("kidney").region_names == ("kidney_and_mass",)
    assert kits.keep("kidney_tumor").region_names == ("tumor",)
    assert get("brats2021").keep("enhancing_tumor", "necrotic_core", rest="ignore").region_names == ("TC", "ET")


def lines_run(work):
    lines = 0
    before = sys.gettrace()

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    sys.settrace(count)
    try:
        work()
    finally:
        sys.settrace(before)
    return lines


def test_keep_merge_and_sharing_take_linear_work():
    def regroup(count):
        names = [f"class {number}" for number in range(count)]
        regions = {name: (value,) for value, name in enumerate(names, 1)}
        big = rl.Convention("big", table("big", "background", *names).labels, regions=regions)
        assert len(big.keep(names[::2]).regions) == count // 2
        assert big.merge({name: [name, other] for name, other in zip(names[::2], names[1::2], strict=True)})
        assert len(big.shared_with(big)) == count + 1
        assert big.to(table("other", "background", *(f"other {name}" for name in names))).steps

    regroup(2)  # which loads the vocabulary
    assert lines_run(lambda: regroup(800)) < 10 * lines_run(lambda: regroup(100))  # 8 if linear, and 64 if quadratic


def test_users_relate_their_classes_to_ours():
    mine = table("mine", "background", "Leber", "HCC", "stone")
    assert mine.shared_with("lits") == []
    assert table("typo", "background", "livers").shared_with("lits") == []
    mine = mine.relate(means={"Leber": "liver"}, part_of={"HCC": "liver_tumor", "stone": "kidney"})
    assert mine.to("btcv")([1, 2]).tolist() == [6, 6]
    assert mine.to("kits19")([3]).tolist() == [1]
    with pytest.raises(rl.UnknownLabelError, match="any of right_kidney, left_kidney"):
        mine.to("btcv")([3])
    assert mine.keep("liver").to_train()([1, 2, 3]).tolist() == [1, 1, 0]
    assert rl.Convention.from_dict(json.loads(mine.to_json())) == mine
    with pytest.raises(rl.ConventionError, match="part of itself"):
        mine.relate(part_of={"Leber": "HCC"})


def test_users_relate_their_classes_to_each_other():
    fine = table("fine", "background", "shed", "barn", "Well")
    coarse = table("coarse", "background", "outbuilding", "well")
    parts = fine.relate(part_of={"shed": "outbuilding", "barn": "outbuilding"})
    assert parts.to(coarse)([1, 2, 3]).tolist() == [1, 1, 2]
    whole = coarse.relate(means={"outbuilding": "shed + barn"})
    assert fine.to(whole)([0, 1, 2, 3]).tolist() == [0, 1, 1, 2]
    common = fine.shared_with(whole)
    assert fine.keep(common).class_names == whole.keep(common).class_names == ("background", "shed + barn", "Well")


def test_two_labels_of_one_meaning_stay_apart():
    fine = table("fine", "background", "shed", "barn", "Well")
    coarse = table("coarse", "background", "outbuilding", "well")
    twins = fine.relate(means={"shed": "outbuilding", "barn": "outbuilding"})
    assert twins.keep(twins.shared_with(coarse)).to_train()([1, 2]).tolist() == [1, 1]
    assert twins.keep("shed").to_train()([1, 2]).tolist() == [1, 0]
    with pytest.raises(rl.UnknownLabelError, match="any of shed, barn"):
        coarse.to(twins)([1])


def test_a_name_that_only_one_table_explains_means_that_in_the_other():
    moles = table("moles", "background", "Lesion")
    assert moles.to("isic")([0, 1]).tolist() == [0, 255]
    assert moles.shared_with("lits") == []
    masses = table("masses", "background", "mass")
    kits = get("kits23").merge({"mass": ["kidney_tumor", "kidney_cyst"]})
    common = masses.shared_with(kits)
    assert masses.keep(common).class_names == kits.keep(common).class_names == ("background", "mass")
    livers = moles.relate(means={"lesion": "liver_tumor"})
    assert livers.shared_with("isic") == []


def test_a_name_in_advice_stays_text(tmp_path):
    mine = table("mine", "a; rm $x\x1b")
    with pytest.raises(rl.UnknownLabelError) as error:
        mine.to("btcv")([0])
    assert "missing={'a; rm $x\\x1b': 'background'}" in str(error.value)
    assert "\x1b" not in str(error.value)
    np.save(tmp_path / "a.npy", np.zeros((2, 2), np.uint8))
    printed = str(rl.convert(tmp_path / "a.npy", tmp_path / "out", from_=mine, to="btcv"))
    assert "--missing 'a; rm $x\\x1b:background'" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(("source", "target"), [("binary255", "inria"), ("msd_task09_spleen", "binary255")])
def test_advice_never_erases_the_foreground_of_black_and_white_masks(source, target):
    with pytest.raises(rl.UnknownLabelError, match="It may be") as error:
        rl.get_convention(source).to(target)([1])
    assert "'background'" not in str(error.value)


def test_to_train_does_not_load_the_vocabulary():
    code = "import sys, remaplabels as rl; rl.get_convention('btcv').to_train()([1]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "remaplabels.catalog.registry" in modules
    assert "remaplabels.catalog.vocabulary" not in modules
