"""The label tables that users already have."""

import json

import numpy as np
import pytest

import remaplabels as rl

CLEAN = "name,r,g,b\nbackground,0,0,0\nrain forest,0,128,0\nwater,0,0,255\n"
COLORS = np.uint8([[(0, 0, 255), (0, 128, 0)]] * 2)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        if isinstance(content, str):
            content = content.encode()
        (tmp_path / name).write_bytes(content)
        return rl.Convention.from_file(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("name,r,g,b", "Class Name,RED,Green,Blue"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Land cover, 2026 edition,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace("128", "128,0"),
        'label,color\nbackground,#000000\nrain forest,"(0, 128, 0)"\nwater,0 0 255',
    ],
)
def test_a_class_dict_however_it_is_saved(read, text):
    convention = read(text)
    assert convention.class_names == ("background", "rain forest", "water")
    assert convention.to_train()(COLORS)[0].tolist() == [2, 1]


def test_ids_are_numbered_in_order_and_void_is_ignored(read):
    ids = read("id,name\n20,water\n0,background\n255,void\n")
    assert ids.to_train()([0, 20, 255]).tolist() == [0, 1, 255]
    assert ids.from_train()([1, 255]).tolist() == [20, 255]


def test_a_table_of_ids_and_colours_reads_masks_of_either(read):
    both = read("ID,Name,R,G,B\n5,water,0,0,255\n9,forest,0,128,0\n").to_train()
    assert both(COLORS)[0].tolist() == both([5, 9]).tolist() == [0, 1]


def test_a_column_of_train_ids_gives_the_classes(read):
    assert read("id,name,trainId\n7,road,1\n8,walk,0\n9,lot,255\n").to_train()([7, 8, 9]).tolist() == [1, 0, 255]


@pytest.mark.parametrize(
    "text",
    [
        '####\n# IDX -R- -G- -B- -A-- VIS MSH LABEL\n0 0 0 0 0 0 0 "Clear Label"\n\n 17 9 8 7 1 1 1 "Left #1 lobe"\n',
        "#$Id: table\n#No. Label Name: R G B A\n0   Unknown   0 0 0 0\r\n17  Left-Lobe   9 8 7 0  # new\n",
        "My atlas\n0 Background 0 0 0 0\n17 left_lobe 9 8 7 255\n",
        "LabelValue,Name,Color_R,Color_G,Color_B,Color_A,Category_CodeValue\n0,none,0,0,0,0,\n17,left,9,8,7,255,12\n",
    ],
)
def test_viewers_tables(read, text):
    convention = read(text, "table.txt")
    assert convention.to_train()(np.full((2, 2, 3), 17)).tolist() == [[[1] * 3] * 2] * 2
    assert convention.labels[1].color == (9, 8, 7)
    assert convention.class_names[1].lower().startswith("left")


def test_the_decathlons_dataset_json(read):
    decathlon = read({"name": "Liver", "labels": {"0": "background", "2": "cancer", "1": "liver"}}, "dataset.json")
    assert (decathlon.name, decathlon.class_names) == ("Liver", ("background", "liver", "cancer"))


def test_nnunets_dataset_json_with_an_ignored_label(read):
    plain = read({"labels": {"background": 0, "liver": "1", "ignore": 2}}, "dataset.json")
    assert plain.num_classes == 2
    assert plain.to_train()([0, 1, 2]).tolist() == [0, 1, 255]


def test_nnunets_dataset_json_with_regions(read):
    labels = {"background": 0, "kidney": [1, 2, 3], "masses": [2, 3], "tumor": 2, "ignore": 4}
    kits = read({"labels": labels, "regions_class_order": [1, 3, 2]}, "dataset.json")
    regions = kits.to_regions(valid_channel=True)([0, 1, 2, 3, 4])
    assert kits.region_names == ("kidney", "masses", "tumor")
    assert regions.tolist() == [[0, 1, 1, 1, 0], [0, 0, 1, 1, 0], [0, 0, 1, 0, 0], [1, 1, 1, 1, 0]]
    assert kits.from_regions()(regions[:3]).tolist() == [0, 1, 2, 3, 0]


def test_format_1_reads_and_an_undeclared_way_back_is_refused(read):
    labels = [{"name": "a", "value": 1, "train_id": 0}, {"name": "b", "value": 2, "train_id": 0, "also": [[5, 6]]}]
    document = {"format": 1, "name": "mine", "classes": ["both"], "labels": labels}
    assert read(document, "a.json").to_train()([1, 6]).tolist() == [0, 0]
    assert read(document | {"back": ["b"]}, "a.json").from_train()(0) == 2
    with pytest.raises(rl.ConventionError, match=r"for 'both'.*'back'"):
        read(document, "a.json").from_train()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nsea,0,0,255\n", r"line 6: 'sea' repeats the colour \(0, 0, 255\) of 'water' \(line 4\)"),
        ("id,name\n1,a\n1,b\n", "line 3: 'b' repeats the id 1"),
        ("0 a 0 0 0 0\n0 b 1 1 1 0\n", "line 2: 'b' repeats the id 0"),
        ({"labels": {"background": 0, "a": 1, "b": 1}}, "line 5: 'b' repeats the id 1"),
        ('{"labels": {"1": "a",\n"1": "b"}}', "line 2: '1' is given twice"),
        (CLEAN.replace("128", "300"), "line 3: colour"),
        (CLEAN.replace("128", "0.5"), "line 3: .*not a plain whole number"),
        (CLEAN.replace("rain forest", "rain, forest"), "line 3: 5 cells"),
        ("id,name\n1.000,a\n", "line 2"),
        ("0 a 0 0 0 0\n1 b 1 1\n", "line 2"),
        (CLEAN + "Total,0,128,255", "line 5: 'Total' looks like a row of sums"),
        ({"labels": {"background": 0, "core": 2, "whole": [1, 2]}, "regions_class_order": [1, 2]}, "line 4: .*sorted"),
        ("name,r,g,b\n", "no classes"),
        ("", "no header"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ({"format": 2, "labels": []}, "upgrade"),
        ({"format": 1, "name": "a", "labels": [{"name": "a", "value": "x", "train_id": 0}]}, "whole numbers"),
        (
            {"format": 1, "name": "a", "labels": [{"name": "a", "value": 0, "train_id": 0, "also": [[0, 10**12]]}]},
            "limit",
        ),
        ('{"labels": ', "not valid JSON"),
    ],
)
def test_a_faulty_table_names_its_file_and_the_cause(read, content, message):
    with pytest.raises(rl.ConventionError, match=rf"table\.csv: .*{message}"):
        read(content)
