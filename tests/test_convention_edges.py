"""Conventions and label spaces in the corners that the built-in datasets do not reach."""

import json

import numpy as np
import pytest
import torch
from test_meanings import table
from test_spaces import may_be

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("ignore:these datasets cannot tell apart")
get = rl.get_convention
BACKGROUND = rl.Label("background", 0, 0)


@pytest.fixture(scope="module")
def organs():
    """Its classes are background, liver, liver_tumor and spleen. The unknown id is 4, and the last id is 6."""
    return rl.LabelSpace(["lits", "msd_task09_spleen"])


# The chains of one convention.


@pytest.mark.parametrize(("name", "unmapped"), [("cityscapes", "error"), ("lits", "ignore")])
def test_an_ignore_index_that_the_dtype_cannot_hold_is_refused_before_any_mask(name, unmapped):
    with pytest.raises(ValueError, match="-100"):
        get(name).to_train("uint8", ignore_index=-100, unmapped=unmapped)


def test_a_dtype_need_not_hold_an_ignore_index_that_is_never_given():
    assert get("lits").to_train("int8")([0, 1, 2]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("name", "value"), [("background", 9), ("healthy", 0)])
def test_a_pixel_in_no_region_is_painted_as_the_background(name, value):
    convention = rl.Convention("mine", [rl.Label(name, value, 0), rl.Label("cyst", 5, 1)], regions={"cyst": (5,)})

    assert convention.from_regions()(np.uint8([[0, 1]])).tolist() == [value, 5]


def test_a_region_is_not_painted_as_a_namesake_in_another_class():
    labels = [BACKGROUND, rl.Label("cyst", 1, 1), rl.Label("cyst", 2, 2)]
    convention = rl.Convention("mine", labels, regions={"second": (2,)})

    assert convention.from_regions()(np.uint8([[0, 1]])).tolist() == [0, 2]


# keep and merge.


def test_the_rest_may_be_background_only_where_there_is_one():
    assert get("btcv").keep("liver", rest="background").to_train()([0, 1, 6]).tolist() == [0, 0, 1]
    with pytest.raises(rl.ConventionError, match="if the dataset has one"):
        get("cityscapes").keep("car", rest="background")


def test_a_kept_whole_goes_back_as_itself_although_its_part_is_listed_first():
    livers = table("mine", "background", "liver_tumor", "Leber").relate(means={"Leber": "liver"}).keep("liver")

    assert livers.from_train()([0, 1]).tolist() == [0, 2]


def test_a_class_answers_to_the_name_of_its_label_only_if_it_has_no_other():
    labels = [BACKGROUND, rl.Label("shed", 1, 1), rl.Label("oak", 2, 2), rl.Label("elm", 3, 2)]
    yard = rl.Convention("yard", labels, classes=("background", "built", "grown")).relate(means={"shed": "house"})

    assert yard.keep("shed").to_train()([0, 1, 2, 3]).tolist() == [0, 1, 0, 0]
    with pytest.raises(rl.ConventionError, match="'oak' is no class of its own"):
        yard.keep("oak")


@pytest.mark.parametrize("groups", [{"mass": []}, {"mass": ["kidney_tumor", "kidney_cyst"], "cyst": ["kidney_cyst"]}])
def test_merge_refuses_an_empty_group_and_a_class_in_two(groups):
    with pytest.raises(rl.ConventionError, match="each group needs a class, and no class may be in two"):
        get("kits23").merge(groups)


def test_a_class_keeps_its_meaning_under_a_new_name():
    renamed = get("lits").merge({"Leber": ["liver"], "Herd": ["liver_tumor"]})

    assert renamed.to(table("theirs", "background", "liver_tumor", "liver"))([0, 1, 2]).tolist() == [0, 2, 1]


def test_a_region_that_survives_still_paints_its_declared_value():
    labels = [BACKGROUND, rl.Label("oak", 1, 1), rl.Label("elm", 2, 2), rl.Label("shed", 3, 3)]
    regions = {"grown": (1, 2), "built": (3,)}
    yard = rl.Convention("yard", labels, regions=regions, region_values={"grown": 2, "built": 3})

    assert yard.keep("oak", "elm").from_regions()(np.uint8([[0, 1]])).tolist() == [0, 2]


def test_a_region_of_exactly_the_kept_classes_survives_where_there_is_no_background():
    labels = [rl.Label("oak", 0, 0), rl.Label("elm", 1, 1), rl.Label("shed", 2, 2)]
    yard = rl.Convention("yard", labels, regions={"grown": (0, 1), "built": (2,)})

    assert yard.keep("oak", "elm").region_names == ("grown",)
    assert yard.keep("background", "oak", "elm").region_names == ("grown",)  # The shed is now only background.


def test_a_region_survives_in_a_kept_whole_of_several_labels():
    labels = [BACKGROUND, rl.Label("left_kidney", 1, 1), rl.Label("right_kidney", 2, 2)]
    kidneys = rl.Convention("mine", labels, regions={"both": (1, 2)}).keep("kidney")

    assert kidneys.to_regions()([0, 1, 2]).tolist() == [[0, 1, 1]]


# to.


def test_a_dataset_keeps_its_values_in_another_class_order_but_for_those_sent_elsewhere():
    labels = [BACKGROUND, rl.Label("oak", 1, 1), rl.Label("oak", 2, 1), rl.Label("elm", 3, 2)]
    yard = rl.Convention("yard", labels, orders={"turned": {"train_ids": [0, 2, 2, 1]}})

    assert yard.to(yard.with_class_order("turned"), missing={"elm": "background"})([1, 2, 3]).tolist() == [1, 2, 0]


def test_a_class_that_is_all_that_the_target_ignores_becomes_its_ignored_label():
    labels = [rl.Label("road", 0, 0), rl.Label("void", 99)]
    target = rl.Convention("theirs", labels, back=("void",), ignores=("bus",))

    assert table("mine", "bus", "road").to(target)([0, 1]).tolist() == [99, 0]


def test_a_destination_of_several_labels_is_written_as_the_one_that_back_names():
    labels = [BACKGROUND, rl.Label("oak", 1, 1), rl.Label("elm", 2, 1)]
    target = rl.Convention("theirs", labels, classes=("background", "grown"), back=("elm",))

    assert table("mine", "ash").to(target, missing={"ash": "grown"})([0]).tolist() == [2]


@pytest.mark.parametrize(("destination", "value"), [("liver_lesion", 2), ("clear label", 7)])
def test_a_destination_may_be_given_by_a_synonym(destination, value):
    labels = [rl.Label("liver", 1, 1), rl.Label("liver_tumor", 2, 2), rl.Label("background", 7, 0)]

    assert table("mine", "spot").to(rl.Convention("theirs", labels), missing=destination)([0]).tolist() == [value]


@pytest.mark.parametrize(("bits", "value"), [(65535, 255), (127, 127)])
def test_ignoring_is_refused_where_the_bits_that_count_would_read_it_as_a_class(bits, value):
    target = rl.Convention("theirs", [BACKGROUND, rl.Label("shed", value, 1)], bits=bits)

    with pytest.raises(rl.ConventionError, match="255 cannot mark pixels to ignore in theirs, where it is 'shed'"):
        table("mine", "oak").to(target, missing="ignore")


def test_advice_does_not_take_an_unrelated_class_for_the_only_foreground():
    with pytest.raises(rl.UnknownLabelError, match=r"Label 0 is 'oak' in mine\. Say where it goes, as in missing="):
        table("mine", "oak").to("msd_task09_spleen")([0])


# shared_with.


@pytest.mark.parametrize(
    ("ours", "theirs", "shared"),
    [
        (["background", "car", "truck"], ["background", "truck", "car"], ["background", "car", "truck"]),
        (["car", "truck"], ["truck", "car"], ["car", "truck"]),
        (["background"], ["car"], []),
        (["walkway", "curb_cut"], ["sidewalk"], ["sidewalk"]),  # "walkway" would take in the curb cut
        (["walkway", "curb_cut"], ["pedestrian_area", "sidewalk", "curb"], ["pedestrian_area + sidewalk"]),
    ],
)
def test_the_shared_classes_come_in_our_order_under_names_that_pick_just_them(ours, theirs, shared):
    assert table("ours", *ours).shared_with(table("theirs", *theirs)) == shared


def test_a_shared_name_takes_in_both_of_two_classes_that_mean_the_same():
    ours = table("ours", "background", "person", "walker").relate(means={"walker": "person"})

    shared = ours.shared_with(table("theirs", "background", "human"))

    assert ours.keep(shared).to_train()([0, 1, 2]).tolist() == [0, 1, 1]


def test_classes_that_split_a_whole_between_them_share_that_whole():
    labels = [BACKGROUND, rl.Label("intact", 1, 1, part_of="building"), rl.Label("ruined", 2, 2, part_of="building")]
    ours = rl.Convention("ours", labels, absent=("building",))
    theirs = table("theirs", "background", "house", "building", "road")

    shared = ours.shared_with(theirs)

    assert shared == ["background", "building"]
    assert ours.keep(shared).to_train()([0, 1, 2]).tolist() == [0, 1, 1]
    assert theirs.keep(shared).to_train()([0, 1, 2, 3]).tolist() == [0, 1, 1, 0]


def test_buildings_split_by_damage_share_all_of_the_other_datasets_buildings():
    theirs = table("theirs", "background", "house", "garage", "building", "road")

    shared = get("xbd").shared_with(theirs)

    assert shared == ["background", "building"]
    assert theirs.keep(shared).to_train()([0, 1, 2, 3, 4]).tolist() == [0, 1, 1, 1, 0]


def test_a_class_that_is_absent_does_not_spoil_what_is_shared():
    ours = rl.Convention("ours", table("ours", "background", "car", "truck").labels, absent=("rider",))

    assert ours.shared_with(table("theirs", "background", "car", "truck")) == ["background", "car", "truck"]


# The classes of a space.


def test_a_label_may_be_a_class_that_some_datasets_count_as_part_of_it():
    space = rl.LabelSpace([table("a", "background", "road"), table("b", "background", "bike_lane")])

    assert may_be(space, "a", 1) == {"road", "bike_lane"}


def test_a_label_may_be_a_listed_class_that_some_datasets_count_it_as_part_of():
    space = rl.LabelSpace([table("a", "background", "rock", "gravel")], classes=["rock"])

    assert may_be(space, "a", 2) == {"background", "rock"}


def test_a_label_may_be_what_it_is_said_to_hold_unless_its_dataset_has_a_class_for_that():
    ours = rl.Convention("a", [BACKGROUND, rl.Label("bus", 1, 1, may_hold=("car", "truck")), rl.Label("car", 2, 2)])
    space = rl.LabelSpace([ours, table("b", "background", "car", "truck")])

    assert may_be(space, "a", 1) == {"bus", "truck"}


def test_what_is_absent_from_the_background_may_be_in_the_label_of_its_kind_and_in_no_other():
    labels = table("a", "background", "rider", "bus").labels
    ours = rl.Convention("a", labels, absent=("person", "truck + bus"))
    space = rl.LabelSpace([ours, table("b", "background", "pedestrian", "truck")])

    assert may_be(space, "a", 0) == {"background"}
    assert may_be(space, "a", 1) == {"rider", "pedestrian"}
    assert may_be(space, "a", 2) == {"bus", "truck"}


@pytest.mark.parametrize(
    ("name", "expected"), [("clear label", {"background", "liver"}), ("unknown", {"background", "liver", "spleen"})]
)
def test_a_class_that_is_named_as_background_or_unknown_is_that_whatever_its_labels_are(name, expected):
    labels = [rl.Label("air", 0, 0), rl.Label("fat", 1, 0), rl.Label("spleen", 2, 1)]
    ours = rl.Convention("mine", labels, classes=(name, "spleen"))
    space = rl.LabelSpace([ours, table("theirs", "background", "liver")])

    assert may_be(space, "mine", 1) == expected


def test_the_label_that_has_the_name_of_its_class_says_whether_that_is_background():
    labels = [rl.Label("liver", 1, 0), rl.Label("clear label", 0, 0), rl.Label("spleen", 2, 1)]

    assert rl.LabelSpace([rl.Convention("mine", labels)]).class_names == ("liver", "spleen")


def test_a_class_takes_the_usual_one_of_its_names():
    space = rl.LabelSpace([table("a", "background", "pavement"), table("b", "background", "sidewalk")])

    assert space.class_names == ("background", "sidewalk")


def test_two_classes_of_one_name_say_whose_they_are():
    kidney = table("a", "background", "organ").relate(means={"organ": "kidney"})
    spleen = table("b", "background", "organ").relate(means={"organ": "spleen"})

    assert rl.LabelSpace([kidney, spleen]).class_names == ("background", "organ (a)", "organ (b)")


def test_a_listed_name_means_what_a_dataset_says_that_it_does():
    ours = table("a", "background", "organ").relate(means={"organ": "spleen"})
    space = rl.LabelSpace([ours, "btcv"], classes=["organ"])

    assert space.to_train("btcv")([0, 1, 6]).tolist() == [0, 1, 0]


def test_a_misspelt_class_is_looked_for_in_every_dataset():
    with pytest.raises(rl.ConventionError, match="Did you mean 'liver'"):
        rl.LabelSpace(["lits", "msd_task09_spleen"], classes=["livr"])


def test_the_warning_names_every_pair_of_classes_that_no_label_tells_apart():
    sides = ["left_kidney", "right_kidney", "left_lung", "right_lung"]

    with pytest.warns(UserWarning, match=r"apart left_kidney from right_kidney; left_lung from right_lung\. "):
        rl.LabelSpace([table("a", "background", "kidney", "lung")], classes=sides)


# The chains of a space.


def test_a_label_that_may_be_any_class_is_ignored_and_shown_as_such():
    space = rl.LabelSpace([table("a", "unknown", "liver"), table("b", "background", "liver")])

    assert space.to_train("a")([0, 1]).tolist() == [255, 1]
    assert "to_train('a') ignores unknown." in str(space)


def test_the_background_goes_back_as_the_first_of_two():
    space = rl.LabelSpace([table("a", "background", "liver", "clear label")])

    assert space.from_train("a")([0, 1]).tolist() == [0, 1]


def test_a_space_refuses_a_dtype_that_cannot_hold_its_ignore_index_before_any_mask(organs):
    with pytest.raises(ValueError, match="-100"):
        organs.to_train("lits", "uint8", ignore_index=-100)


def test_no_data_is_unknown_in_a_space_although_the_dataset_ignores_nothing(organs):
    mask = np.ma.MaskedArray(np.uint8([1, 2]), mask=[False, True])

    assert np.asarray(organs.encode("lits")(mask)).tolist() == [1, 4]
    assert np.asarray(organs.to_train("lits")(mask)).tolist() == [1, 255]


def test_an_undeclared_value_may_be_given_any_id_and_no_other_number(organs):
    assert organs.encode("lits", unmapped=0)([9]).tolist() == [0]
    assert organs.encode("lits", unmapped=6)([9]).tolist() == [6]
    with pytest.raises(ValueError, match=r"unmapped=7 is none of the ids 0\.\.6"):
        organs.encode("lits", unmapped=7)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_a_prediction_is_the_same_wherever_the_scores_lie(organs, shift):
    logits = np.float32([[0, 3, 1, 0], [0, 1, 3, 0]]) + shift

    assert organs.predict("lits", logits).tolist() == [1, 2]


def test_soft_targets_keep_an_axis_of_space_that_has_length_one(organs):
    ids = torch.tensor([[[1, 2]]])  # one picture, of one row

    target = organs.soft_targets(ids, torch.zeros(1, 4, 1, 2))

    assert target.argmax(1).tolist() == [[[1, 2]]]


@pytest.mark.parametrize(
    ("ids_shape", "target_shape"),
    [((2,), (2, 4)), ((2, 1), (2, 4, 1)), ((2, 1, 5), (2, 4, 5)), ((2, 3, 5), (2, 4, 3, 5))],
)
def test_binary_targets_drop_a_channel_axis_and_no_other(organs, ids_shape, target_shape):
    target, valid = organs.binary_targets(torch.ones(ids_shape))

    assert target.shape == valid.shape == target_shape


# Saved spaces.


def test_a_space_of_two_classes_can_be_saved(tmp_path):
    rl.LabelSpace(["msd_task09_spleen"]).to_file(tmp_path / "space.json")

    assert rl.LabelSpace.from_file(tmp_path / "space.json").class_names == ("background", "spleen")


@pytest.mark.parametrize(
    ("in_space", "in_lits", "words"),
    [
        ({"classes": ["background", "liver", "liver_tumor", 3]}, {}, "text for the names"),
        ({"sets": [[0, 3], [0, 1, 2, 3], [0, 1, 2]]}, {}, "first set must hold all"),
        ({}, {"ids": [7, 1, 2]}, "one of the space's ids"),
        ({}, {"back": [[0], [1], [2]]}, "its own classes for each class"),
        ({}, {"back": [[0], [1], [3], [0]]}, "its own classes for each class"),
    ],
)
def test_a_saved_space_whose_tables_do_not_fit_together_is_refused(organs, in_space, in_lits, words, tmp_path):
    path = tmp_path / "space.json"
    organs.to_file(path)
    document = json.loads(path.read_text()) | in_space
    document["datasets"][0] |= in_lits
    path.write_text(json.dumps(document))

    with pytest.raises(rl.ConventionError, match=words):
        rl.LabelSpace.from_file(path)


def test_what_is_shared_takes_in_both_of_two_classes_that_mean_the_same():
    park = rl.Convention.from_names(["background", "tree"], name="park")
    estate = rl.Convention.from_names(["background", "forest", "tree"], name="estate")
    shared = park.shared_with(estate)
    assert estate.keep(shared).to_train()([0, 1, 2]).tolist() == [0, 1, 1]
    assert park.keep(shared).to_train()([0, 1]).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["healthy", "_background_", "Clear Label"])
def test_a_pixel_in_no_region_gets_a_declared_value_whatever_that_is_named(name):
    convention = rl.Convention("site", [rl.Label(name, 9, 0), rl.Label("cyst", 0, 1)], regions={"lesion": (0,)})
    assert convention.from_regions()(convention.to_regions()([9, 0])).tolist() == [9, 0]


def test_a_range_that_runs_backwards_is_refused():
    with pytest.raises(rl.ConventionError, match="first value is above its last"):
        rl.Convention("site", [rl.Label("organ", 0, 0, also=((9, 5),))])
