"""The vocabulary is sound, has a place for every shipped label, and agrees with the published tables."""

import itertools
import json

import pytest
from test_pairs import CONVENTIONS, is_class, meanings, outcomes

import remaplabels as rl
from remaplabels.catalog.legend import slug
from remaplabels.catalog.vocabulary import JOINT, built_in, topics

pytestmark = pytest.mark.filterwarnings("ignore:these datasets cannot tell apart")


def names_without_a_place(convention):
    terms = [*convention.absent, *convention.ignores]
    for label in convention.labels:
        terms += [*label.may_hold, label.part_of or "ignore"]
        if label.train_id is not None or label.means:
            terms.append(label.means or label.name)
    vocabulary = built_in()
    names = []
    for term in terms:
        names += term.split(JOINT)
    return [name for name in names if vocabulary.usual_name(name) not in vocabulary.parts]


@pytest.mark.parametrize("convention", CONVENTIONS, ids=lambda convention: convention.name)
def test_every_shipped_label_has_a_place(convention):
    assert names_without_a_place(convention) == []


def test_that_test_notices_a_label_without_one():
    assert names_without_a_place(rl.Convention("new", [rl.Label("livre", 0, 0)])) == ["livre"]


def test_every_relation_has_a_source_and_every_name_one_meaning():
    synonyms = []
    for topic in topics():
        for relation in topic["relations"]:
            assert relation["sources"]
            assert set(relation["sources"]) <= topic["sources"].keys()
            (kind,) = relation.keys() - {"class", "sources"}
            assert kind in ("also_called", "is", "has", "may_have")
            assert all(name == slug(name) for name in (relation["class"], *relation[kind]))
            synonyms += relation.get("also_called", ())
            if kind == "is":
                assert list(built_in().parts[relation["class"]]) == relation["is"], "a sum has no other parts"
    assert len(set(synonyms)) == len(synonyms)
    assert not set(synonyms) & built_in().parts.keys()
    assert len({built_in().atoms(name) for name in built_in().parts}) == len(built_in().parts)


@pytest.fixture(scope="module")
def published(real):
    if not (real.parent / "taxonomies").is_dir():
        pytest.skip("the published tables are not beside the real data")
    return lambda path: json.loads((real.parent / path).read_text())


def classes_of(space, convention, label):
    id_ = space._tables.datasets[convention.name].ids[label.train_id]
    return set(space.sets[id_].nonzero()[0])


BEVANDIC = {
    "ade": "ade20k150",
    "bdd": "bdd100k",
    "camvid": "camvid11_segnet",
    "cityscapes": "cityscapes",
    "coco": "coco_stuff164k",
    "scannet": "nyuv2_40",
    "vistas": "mapillary_vistas_v1_2",
}
OUR_NAMES = {
    "camvid": {"sidewalk": "pavement", "column_pole": "pole", "sign": "sign_symbol"},
    "scannet": {"nightstand": "night_stand", "showercurtain": "shower_curtain", "floormat": "floor_mat"},
    "ade": {"screen,_silver": "screen", "door,_double": "door"},
}


WHERE_MSEG_DISAGREES = [
    "ade computer cannot be scannet television",
    "ade plant goes to camvid tree, not building",
    "ade traffic_light cannot be bdd pole",
    "ade traffic_light cannot be cityscapes pole",
    "bdd pole cannot be ade traffic_light",
    "cityscapes pole cannot be ade traffic_light",
    "coco stairs goes to ade stairs, not step",
    "scannet television cannot be ade computer",
]


def bevandic_classes(table, name):
    """The universal classes of each of our labels. COCO's merged panoptic classes are not COCO-Stuff's."""
    convention = rl.get_convention(BEVANDIC[name])
    if name == "vistas":  # its names are paths, in the order of the values
        return {convention.by_value[table["class_to_index"][key]]: set(x) for key, x in table["mapping"].items()}
    found = {}
    for key, universal in table["mapping"].items():
        ours = slug(key.split(",")[0])
        ours = OUR_NAMES.get(name, {}).get(ours, ours)
        if key.startswith("screen door"):
            ours = "screen_door"
        label = convention.named(ours)
        if label is not None:
            found[label] = set(universal)
    return found


def test_scene_classes_agree_with_bevandic(published):
    tables = {name: bevandic_classes(published(f"taxonomies/bevandic/{name}.json"), name) for name in BEVANDIC}
    compared = 0
    problems = []
    for first, second in itertools.permutations(BEVANDIC, 2):
        source = rl.get_convention(BEVANDIC[first])
        target = rl.get_convention(BEVANDIC[second])
        space = rl.LabelSpace([source, target])
        results = outcomes(source, target)
        for (label, ours), (other, theirs) in itertools.product(tables[first].items(), tables[second].items()):
            if label.train_id is None or other.train_id is None or not ours & theirs:
                continue
            compared += 1
            one = meanings(source)[label]
            another = meanings(target)[other]
            is_disputed = one.own & another.maybe or one.maybe & another.own
            if not is_disputed and not classes_of(space, source, label) & classes_of(space, target, other):
                problems.append(f"{first} {label.name} cannot be {second} {other.name}")
            if ours <= theirs and is_class(results[label]) and results[label] != other:
                problems.append(f"{first} {label.name} goes to {second} {results[label].name}, not {other.name}")
    assert compared > 1000
    assert sorted(problems) == WHERE_MSEG_DISAGREES


@pytest.fixture(scope="module")
def crosswalks(published):
    return next(entry for entry in published("conventions/_crosswalks.json").values() if isinstance(entry, list))


def test_mapillary_to_cityscapes_is_what_two_tables_agree_on_and_else_one_of_their_readings(published, crosswalks):
    hrda = next(walk["map"] for walk in crosswalks if walk["from"] == "mapillary_vistas_v1_2")
    vistas = bevandic_classes(published("taxonomies/bevandic/vistas.json"), "vistas")
    street = bevandic_classes(published("taxonomies/bevandic/bdd.json"), "bdd")
    mapillary = rl.get_convention("mapillary_vistas_v1_2")
    cityscapes = rl.get_convention("cityscapes_trainids")
    space = rl.LabelSpace([mapillary, cityscapes])
    disputed = 0
    for label, universal in vistas.items():
        bevandic = {other.value for other, theirs in street.items() if universal & theirs} or {255}
        readings = bevandic | {hrda[str(label.value)]}
        assert mapillary.to(cityscapes)(label.value) in readings
        if len(readings) > 1:
            disputed += 1
        for value in readings - {255}:
            assert classes_of(space, mapillary, label) & classes_of(space, cityscapes, cityscapes.by_value[value])
    assert disputed == 10


def test_the_crosswalks_agree(crosswalks):
    """They differ only in that a part goes to its whole, and that a background which hides a class is refused."""
    parts = {("totalsegmentator_v2", value) for value in (22, 23, 24)}
    for walk in crosswalks:
        if walk["from"] not in rl.list_conventions():
            continue
        source = rl.get_convention(walk["from"])
        missing = -1
        if source.named("background"):
            missing = {"*": -1, "background": "background"}
        expected = {}
        for value, destination in walk["map"].items():
            if destination is None:
                destination = -1
            if (source.name, int(value)) not in parts:
                expected[int(value)] = destination
        assert source.to(walk["to"], missing=missing)(list(expected)).tolist() == list(expected.values()), walk["from"]


VISTA3D = {
    "AMOS22": "amos22",
    "BTCV-Abdomen": "btcv",
    "FLARE22": "flare22",
    "Task03": "msd_task03_liver",
    "Task06": "msd_task06_lung",
    "Task07": "msd_task07_pancreas",
    "Task08": "msd_task08_hepatic_vessel",
    "Task09": "msd_task09_spleen",
    "Task10": "msd_task10_colon",
}


def test_organs_agree_with_vista3d(published):
    names = {number: name for name, number in published("taxonomies/vista3d/label_dict.json").items()}
    mappings = published("taxonomies/vista3d/label_mappings.json")
    vocabulary = built_in()
    for theirs, ours in VISTA3D.items():
        for value, number in mappings[theirs]:
            label = rl.get_convention(ours).by_value[value]
            if label.name == "prostate_or_uterus":  # which VISTA3D calls prostate
                assert vocabulary.atoms(names[number]) < vocabulary.atoms(label.name)
            else:
                assert vocabulary.atoms(names[number]) == vocabulary.atoms(label.name)
    total = {vocabulary.atoms(name) for name in rl.get_convention("totalsegmentator_v2").class_names[1:]}
    assert total == {vocabulary.atoms(names[number]) for _, number in mappings["TotalSegmentatorV2"]}


@pytest.mark.parametrize(
    ("task", "ours", "region", "organ"),
    [
        ("Task003_Liver", "lits", "03_liver", "liver"),
        ("Task007_Pancreas", "msd_task07_pancreas", "07_pancreas", "pancreas"),
        ("Task064_KiTS_labelsFixed", "kits19", "64_both_kidneys", "kidney"),
    ],
)
def test_tumours_are_parts_of_their_organs_as_in_multitalent(published, task, ours, region, organ):
    tables = published("taxonomies/multitalent/tables.json")
    values, numbers = tables["MultiTalent_task_label_maps"][task]
    expected = [number in tables["MultiTalent_regions"][region] for number in numbers]
    assert rl.get_convention(ours).keep(organ).to_train()(values).tolist() == expected
    assert rl.get_convention(ours).shared_with("btcv") == ["background", organ]


def test_totalsegmentator_has_its_authors_names(published):
    tasks = published("taxonomies/totalsegmentator/class_map.json")["class_map"]
    for task, ours in ("total", "totalsegmentator_v2"), ("total_mr", "totalsegmentator_mr"):
        assert {str(x.value): x.name for x in rl.get_convention(ours).labels[1:]} == tasks[task]
