"""The class tables that annotation tools export, and those that are made in code."""

import json
import random
import re

import numpy as np
import pytest
import yaml

import remaplabels as rl
from remaplabels.catalog import built_tables, exports
from remaplabels.conventions import as_convention

NAMES = ["oak", "silver birch", "yew"]
COLORS = [(10, 120, 30), (200, 210, 220), (90, 0, 40)]
CLASSES = list(zip([1, 2, 3], NAMES, COLORS, strict=True))
FROM_ZERO = {0: "background", 1: "oak", 2: "silver birch", 3: "yew"}
FROM_ONE = dict(enumerate(NAMES, 1))


def lines(template, head=""):
    rows = (template.format(id=i, name=n, r=c[0], g=c[1], b=c[2], hex=bytes(c).hex()) for i, n, c in CLASSES)
    return head + "".join(f"{row}\n" for row in rows)


def as_json(document):
    return json.dumps(document, indent=1)


# Generated in each tool's layout: the file's text, and what each stored value or colour is called.
GENERATED = {
    "labelmap.txt": (
        lines("{name}:{r},{g},{b}::", "# label:color_rgb:parts:actions\nbackground:0,0,0::\n"),
        dict(zip([(0, 0, 0), *COLORS], FROM_ZERO.values(), strict=True)),
    ),
    "class_names.txt": (lines("{name}", "_background_\n"), FROM_ZERO | {0: "_background_", 255: None}),
    "labels.txt": (lines("{name}", "__ignore__\n_background_\n"), FROM_ZERO | {0: "_background_", 255: None}),
    "_classes.csv": (lines("{id}, {name}", "Pixel Value, Class\n0, background\n"), FROM_ZERO),
    "class_dict_seg.csv": (
        lines("{name}, {r}, {g}, {b}", "name, r, g, b\n"),
        dict(enumerate(NAMES)) | dict(zip(COLORS, NAMES, strict=True)),
    ),
    "slicer.csv": (lines("{id},{name},{r},{g},{b}", "LabelValue,Name,Color_R,Color_G,Color_B\n"), FROM_ZERO),
    "slicer.txt": (lines("{id} {name} {r} {g} {b} 255", "# Color table file trees.ctbl\n"), FROM_ZERO),
    "lut.txt": (lines("{id}  {name}  {r} {g} {b} 0", "#No. Label Name: R G B A\n"), FROM_ONE),
    "snap.label": (lines('{id} {r} {g} {b} 1 1 1 "{name}"', "# ITK-SnAP Label Description File\n"), FROM_ONE),
    "trees.clr": (lines("{id} {r} {g} {b} 255 {name}"), FROM_ONE),
    "trees.txt": (lines("{id},{r},{g},{b},255,{name}", "# QGIS Color Map\nINTERPOLATION:EXACT\n"), FROM_ONE),
    "trees.qml": (
        lines(
            '<paletteEntry value="{id}" color="#{hex}" alpha="255" label="{name}"/>',
            '<qgis><pipe><rasterrenderer type="paletted"><colorPalette>\n',
        )
        + "</colorPalette></rasterrenderer></pipe></qgis>\n",
        FROM_ONE,
    ),
    "data.yaml": (yaml.safe_dump({"path": "..", "names": dict(enumerate(NAMES))}), dict(enumerate(NAMES))),
    "list.yml": (f"nc: 3\nmasks_dir: masks\nnames: {NAMES}\n", dict(enumerate(NAMES)) | {255: None}),
    "id2label.json": (as_json(FROM_ZERO), FROM_ZERO),
    "label2id.json": (as_json({name: value for value, name in FROM_ZERO.items()}), FROM_ZERO),
    "config.json": (as_json({"id2label": FROM_ZERO, "semantic_loss_ignore_index": 255}), FROM_ZERO | {255: None}),
    "dataset.json": (as_json({"labels": {name: value for value, name in FROM_ZERO.items()}}), FROM_ZERO),
    "instances.json": (
        as_json({"annotations": [{"image_id": 1}], "categories": [{"id": i, "name": n} for i, n, _ in CLASSES]}),
        FROM_ZERO,
    ),
    "panoptic.json": (as_json([{"id": i, "name": n, "isthing": i % 2} for i, n, _ in CLASSES]), FROM_ONE | {0: None}),
    "vistas.json": (
        as_json({"labels": [{"readable": n, "color": c, "evaluate": i < 3} for i, n, c in CLASSES]}),
        {0: "oak", 1: "silver birch", 2: None},
    ),
    "meta.json": (
        as_json({"classes": [{"title": n, "id": 900 - i, "color": f"#{bytes(c).hex()}"} for i, n, c in CLASSES]}),
        FROM_ZERO | {(2, 2, 2): "silver birch"},
    ),
    "machine.json": (as_json({n: [i] * 3 for i, n, _ in CLASSES}), FROM_ZERO | {(3, 3, 3): "yew"}),
}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return rl.Convention.from_file(tmp_path / name)

    return read


def class_of(convention, stored):
    """The name of the class that a mask of this value or colour gives, or None if it is ignored."""
    index = convention.to_train()(np.array([[stored] * 5] * 5))[0, 0]
    if index == convention.ignore_index:
        return None
    return convention.class_names[index]


@pytest.mark.parametrize("name", GENERATED)
def test_each_tools_table_however_it_is_saved(read, name):
    text, expected = GENERATED[name]
    clean = read(name, text)
    assert {stored: class_of(clean, stored) for stored in expected} == expected
    assert set(clean.class_names) == set(expected.values()) - {None}
    for ending in "\r\n", "\r", "\n\n", "  \n":
        assert read(name, "\ufeff\n" + text.replace("\n", ending).rstrip()) == clean


def test_exported_tables(real):
    folder = real.parent / "tables"
    for name, table in json.loads((folder / "expected.json").read_text()).items():
        convention = rl.Convention.from_file(folder / name)
        assert convention.class_names == tuple(row["name"] for row in table["labels"] if row["train_id"] is not None)
        for row in table["labels"]:
            stored = []
            if "value" in row:
                stored.append(row["value"])
            if "RGB" in table["masks"]:
                stored.append(tuple(row["color"]))
            expected = None
            if row["train_id"] is not None:
                expected = row["name"]
            assert {class_of(convention, one) for one in stored} == {expected}
        if re.search("255 is ignore", table["masks"]):
            assert class_of(convention, 255) is None


def test_a_file_that_two_readers_take_differently(read):
    text = "10 250 50 83 255 10\n20 51 221 255 255 20\n"
    with pytest.raises(rl.ConventionError, match=r"both as a FreeSurfer .* and as a QGIS .*\.ctbl .*\.clr"):
        read("map.txt", text)
    assert read("map.clr", text).by_value[10] == rl.Label("10", 10, 0, (250, 50, 83))
    assert read("map.ctbl", text).by_value[10] == rl.Label("250", 10, 1, (50, 83, 255))
    with pytest.raises(rl.ConventionError, match=r"both as Hugging Face's id2label and as COCO's"):
        read("a.json", as_json({"id2label": {"0": "a"}, "categories": [{"id": 1, "name": "a"}]}))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "LabelValue,Color_R,Color_G,Color_B,Color_A\n5,1,2,3,255\n", {0: "background", 5: "label_5"}),
        ("a.csv", 'id,name,note\n0,a,"tall,\nand old"\n1,b,\n', {0: "a", 1: "b"}),
        ("a.csv", "id,r,g,b,a,name\n1,2,3,4,255,a\n", {1: "a", (2, 3, 4): "a"}),
        ("a.txt", "id\tname\tb\tg\tr\n1\ta\t2\t3\t4\n", {1: "a", (4, 3, 2): "a"}),
        ("a.txt", "-1 Void 0 0 0 0\n0 Unknown 0 0 0 0\n2 rib 1 1 1 0\n", {-1: None, 0: "Unknown", 2: "rib"}),
        ("a.txt", "Trees, 2026 edition\noak:1,2,3::\n", {(1, 2, 3): "oak"}),
        ("a.txt", "# Trees\nBackground\n#1\n", {0: "Background", 1: "#1"}),
        ("a.txt", "old\xa0oak:1;2;3::\n,,\n", {(1, 2, 3): "old oak"}),
        ("a.clr", "1 2 3 4\n2 3 4 5 255 \n3 4 5 6 255 bare, dry\n", {1: "1", 2: "2", 3: "bare, dry"}),
        ("a.yaml", "names:\n  0: no\n  1: 010\n", {0: "no", 1: "010"}),
        ("a.json", '{"categories": [{"id": 0, "name": "a"}, {"id": 4, "name": "b"}]}', {0: "a", 4: "b"}),
        ("a.json", '{"sky": [0, 0, 255], "road": [9, 9, 9]}', {(0, 0, 255): "sky", (9, 9, 9): "road"}),
        ("class_dict_seg.csv", "name,r,g,b\na,1,2,3\nb,1,2,3\n", {0: "a", 1: "b"}),
    ],
)
def test_less_usual_tables(read, name, text, expected):
    convention = read(name, text)
    assert {stored: class_of(convention, stored) for stored in expected} == expected
    assert set(convention.class_names) == set(expected.values()) - {None}


@pytest.mark.parametrize(("count", "last", "classes"), [(300, "a", 300), (256, "a", 256), (256, "void", 255)])
def test_train_id_255_is_a_class_where_the_classes_run_up_to_it(read, count, last, classes):
    rows = [f"{index},c{index},{index}\n" for index in range(count)]
    rows[255] = f"255,{last},255\n"
    assert read("a.csv", "id,name,train_id\n" + "".join(rows)).num_classes == classes


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'id,name\n0,bg\n1,"liver\n2,kidney\n3,spleen\n', "line 3: a quote is not closed"),
        ("a.csv", 'id,name,note\n0,bg,"big\n1,liver\n2,kidney,5"\n', "line 2: a quote is not closed"),
        ("a.csv", "0,bg\nid,name\n1,liver\n", "line 1: this class stands above the header"),
        ("a.csv", "id,name,trian_id\n7,road,1\n8,walk,0\n", "Did you mean 'train_id'"),
        ("a.csv", "id,name0,bg\n1,liver\n", "line 1: the header runs into a class"),
        ("a.txt", "128,0,0,1\n", "no header row"),
        ("a.txt", "O bg 0 0 0 0\n1 liver 1 1 1 0\n", "line 1: 'O bg 0 0 0 0' is no row"),
        ("a.txt", "bg:::\noak:1,2,3::\n", "line 1: 'bg:::' is no row of CVAT"),
        ("a.txt", "oak\nyew\n", "must start with 'background'"),
        ("a.txt", "_background_\noak\n\nyew\n", "line 3 has no name"),
        ("a.txt", "INTERPOLATION:DISCRETE\n1,2,3,4,255,a\n1.5,2,3,4,255,b\n", "line 3: .* is no row of a QGIS"),
        ("a.yaml", "nc: 3\nnames: [a, b]\n", "line 1: nc is 3, and 'names' lists 2"),
        ("a.yaml", "names:\n  0: a\n  0: b\n", "line 3: 'b' repeats the id 0"),
        ("a.yaml", "names:\n  0: a\n1: b\n", "line 3: class 1 is not indented"),
        ("a.yaml", "names:\n- a\n  - b\n", "line 2: .*several lines"),
        ("a.yaml", "names: [a]\nlabel_mapping: {7: 0}\n", "label_mapping"),
        ("a.json", '{"id2label": {"0": "a", "1": "b"},\n"label2id": {"a": 1}}', "label2id gives 'a' the id 1"),
        ("a.json", '{"categories": [{"name": "a"}]}', "the id of 'a'"),
        ("a.json", '[{"id": 812, "name": "a", "attributes": []}]', "no class table"),
        ("a.qml", "<qgis><renderer-v2/></qgis>", "no QGIS style of one raster"),
    ],
)
def test_a_table_that_is_in_doubt_is_refused(read, name, text, message):
    with pytest.raises(rl.ConventionError, match=rf"{name}: .*{message}"):
        read(name, text)


def damaged(text, rng):
    """One slip of the hand, on a line that is no comment."""
    place = rng.choice([match.start() for match in re.finditer(r"(?m)^[^#].*", text)])
    place += rng.randrange(len(text[place:].split("\n")[0]) + 1)
    typed = rng.choice(["", '"', "'", ",", ":", " ", "x", "[", "}", "<"])
    deleted = rng.randrange(2)
    return text[:place] + typed + text[place + deleted :]


def rows_of(convention):
    if convention.stored == "rgb":
        return {(label.name, label.color) for label in convention.labels}
    return {(label.name, label.value) for label in convention.labels}


@pytest.mark.parametrize("name", GENERATED)
def test_a_damaged_table_is_refused_or_keeps_its_other_rows(read, name):
    """A slip may turn one row into another sound one, or run two together. No other row may move or vanish."""
    text, _ = GENERATED[name]
    clean = read(name, text)
    rng = random.Random(name)
    refused = 0
    for _ in range(150):
        broken = damaged(text, rng)
        try:
            convention = read(name, broken)
        except rl.ConventionError as error:
            assert name in str(error)
            refused += 1
            continue
        if broken.count("\n") < text.count("\n") and name.endswith((".txt", ".clr", ".yaml")):
            assert all(any(tree in label.name for label in convention.labels) for tree in ("birch", "yew")), broken
            continue
        assert len(rows_of(clean) - rows_of(convention)) <= 1, broken
        listed = [label for label in clean.labels if label.name in text and label.name != "ignore"]
        assert len(convention.labels) >= len(listed), broken
    assert refused


def test_names_are_stored_as_their_positions():
    named = as_convention(built_tables.from_names(["background", "shed", "ignore"]))
    assert named.to_train()([0, 1, 2]).tolist() == [0, 1, 255]


def test_colours_are_numbers_or_hex():
    painted = as_convention(built_tables.from_colors({"shed": np.uint8([250, 50, 83]), "pond": "#0000ff"}))
    assert painted.class_names == ("shed", "pond")
    assert class_of(painted, (0, 0, 255)) == "pond"


@pytest.mark.parametrize(
    ("make", "given", "message"),
    [
        (built_tables.from_names, ["Hedge row", "hedge_row"], "entry 2: 'hedge_row' repeats the name of entry 1"),
        (built_tables.from_names, ["a", 1], "not text"),
        (built_tables.from_names, [], "no classes"),
        (built_tables.from_colors, {"a": (1, 2, 3), "b": "#010203"}, "repeats the colour"),
        (built_tables.from_colors, {"a": (0.5, 0, 0)}, "not a plain whole number"),
    ],
)
def test_faulty_names_and_colours_are_refused(make, given, message):
    with pytest.raises(rl.ConventionError, match=message):
        make(given)


def test_one_string_is_no_list_of_names():
    with pytest.raises(TypeError, match="a list"):
        built_tables.from_names("shed")


def test_a_draft_reads_back_before_and_after_it_is_named(read):
    draft = built_tables.draft_table({255: 3, np.uint8(7): 20, 0.0: 900, -1: 1})
    assert read("a.csv", draft).to_train()([-1, 0, 7, 255]).tolist() == [0, 1, 2, 3]
    named = read("a.csv", draft.replace("value_7", "shed").replace("value_255", "ignore"))
    assert (class_of(named, 7), class_of(named, 255)) == ("shed", None)


def test_a_draft_of_colours_reads_back_too(read):
    draft = built_tables.draft_table({(250, 50, 83): 20, (0, 0, 0): 900})
    assert draft.splitlines()[1:] == ["color_000000,0,0,0,900", "color_fa3253,250,50,83,20"]
    assert class_of(read("a.csv", draft), (0, 0, 0)) == "color_000000"
    assert class_of(read("a.csv", draft.replace("color_fa3253", "shed")), (250, 50, 83)) == "shed"


def test_no_draft_is_made_of_what_cannot_be_labels():
    for found in {}, {0: 1, (0, 0, 0): 1}, {0.5: 1}, {float("nan"): 1}, {(300, 0, 0): 1}:
        with pytest.raises(rl.ConventionError):
            built_tables.draft_table(found)


def test_hugging_face_gets_each_class_by_index_and_by_name():
    street = rl.get_convention("cityscapes")
    assert (exports.id2label(street)[13], exports.label2id(street)["car"]) == ("car", 13)
    assert list(exports.id2label(street)) == list(exports.label2id(street).values()) == list(range(19))


def test_nnunet_gets_regions_that_read_back(read):
    regions = {"background": 0, "WT": [1, 2, 3], "TC": [1, 3], "ET": 3}
    entries = exports.to_nnunet(rl.get_convention("brats2021"))
    assert json.dumps(entries) == json.dumps({"labels": regions, "regions_class_order": [2, 1, 3]})
    back = read("dataset.json", json.dumps(entries))
    assert back.from_regions()(back.to_regions()([0, 1, 2, 3])).tolist() == [0, 1, 2, 3]


def test_nnunet_gets_values_without_gaps(read):
    sparse = read("a.csv", "id,name\n0,_background_\n7,shed\n255,void\n")
    assert exports.to_nnunet(sparse) == {"labels": {"background": 0, "shed": 1, "ignore": 2}}


def test_nnunet_needs_a_background():
    with pytest.raises(rl.ConventionError, match=r"class 0, and in cityscapes that is 'road'"):
        exports.to_nnunet(rl.get_convention("cityscapes"))
    assert exports.to_nnunet(rl.get_convention("cityscapes").merge({"background": ["road"]}))["labels"]["ignore"] == 19


def test_nnunet_needs_one_value_for_each_region():
    with pytest.raises(rl.ConventionError, match=r"values=\{'building': 1\}"):
        exports.to_nnunet(rl.get_convention("xbd"))
    assert exports.to_nnunet(rl.get_convention("xbd"), {"building": 1})["regions_class_order"][0] == 1
