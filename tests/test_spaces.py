"""Label spaces: their classes, chains, targets, files and display."""

import ast
import json
import pickle
import re

import monai.data
import monai.transforms as mt
import nibabel
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from monai.data import DataLoader, Dataset, MetaTensor
from monai.losses import DiceCELoss
from test_device import DEVICE, needs_cuda
from test_meanings import table
from torch.utils._python_dispatch import TorchDispatchMode

import remaplabels as rl
from remaplabels.catalog import vocabulary
from remaplabels.monai import LabelTransformd, LoadLabeld

pytestmark = pytest.mark.filterwarnings("error:these datasets cannot tell apart")
get = rl.get_convention


@pytest.fixture(scope="module")
def abdomen():
    return rl.LabelSpace(["btcv", "lits", "kits23"])


def may_be(space, dataset, value):
    return {space.class_names[index] for index in space.sets[space.encode(dataset)(value)].nonzero()[0]}


def test_each_label_means_its_set(abdomen):
    assert abdomen.class_names == (*get("btcv").class_names, "liver_tumor", "kidney_tumor", "kidney_cyst")
    assert may_be(abdomen, "lits", 1) == {"liver"}
    assert may_be(abdomen, "btcv", 0) == {"background"}
    assert may_be(abdomen, "btcv", 6) == {"liver", "liver_tumor"}
    assert may_be(abdomen, "kits23", 1) == {"left_kidney", "right_kidney"}
    assert may_be(abdomen, "btcv", 3) == {"left_kidney", "kidney_tumor", "kidney_cyst"}
    assert may_be(abdomen, "lits", 0) == set(abdomen.class_names) - {"liver", "liver_tumor"}


def test_to_train_ignores_a_label_that_could_be_several_classes(abdomen):
    assert abdomen.to_train("btcv")([0, 1, 6]).tolist() == [0, 1, 255]
    assert abdomen.to_train("lits", ignore_index=-100)([0, 1, 2]).tolist() == [-100, 6, 14]


def test_an_undeclared_value_is_an_error_or_on_request_unknown(abdomen):
    assert abdomen.encode("lits", unmapped="ignore")(9) == abdomen.unknown_id
    with pytest.raises(rl.UnknownLabelError, match="label 9 is not declared by lits"):
        abdomen.encode("lits")([0, 9])


def test_encoding_takes_one_pass(abdomen):
    assert len(abdomen.encode("lits").parts(np.dtype("uint8"), (64, 64))) == 2  # which is one pass


@pytest.mark.parametrize(
    ("datasets", "value", "expected"),
    [
        (["brats2021", "brats2024"], 0, {"background"}),
        (["brats2021", "brats2013"], 1, {"necrosis", "non_enhancing_tumor"}),
        (["amos", "totalsegmentator_v2"], 15, {"prostate", "uterus"}),
        (["totalsegmentator_v2", "amos"], 0, {"background", "uterus"}),
        (["total_mr", "msd_task06_lung"], 10, {"lung_left", "lung_tumor"}),
        (["msd_task06_lung", "total_mr"], 1, {"lung_tumor"}),
        (["msd_task08_hepatic_vessel", "lits"], 0, {"background", "liver"}),
        (["cityscapes", "synthia", "gta5"], 7, {"road"}),
        (["cityscapes", "mapillary_vistas_v1_2"], 8, {"sidewalk", "curb", "curb_cut", "pedestrian_area"}),
        (["inria", "xbd"], 255, {"no_damage", "minor_damage", "major_damage", "destroyed"}),
        ([get("btcv").keep("liver"), "msd_task09_spleen"], 1, {"background", "spleen"}),
        ([get("kits23").merge({"mass": ["kidney_tumor", "kidney_cyst"]}), "btcv"], 3, {"mass"}),
    ],
)
def test_the_finest_classes(datasets, value, expected):
    assert may_be(rl.LabelSpace(datasets), datasets[0], value) == expected


def test_shared_classes_are_the_finest_that_all_label():
    shared = rl.LabelSpace(["btcv", "lits"], classes="shared")
    assert shared.class_names == ("background", "liver")
    assert shared.encode("lits")([0, 1, 2]).tolist() == [0, 1, 1]
    assert rl.LabelSpace(["btcv", "kits23", "word"], classes="shared").class_names == ("background", "kidney")
    assert rl.LabelSpace(["cityscapes", "bdd100k"], classes="shared").class_names == get("cityscapes").class_names


def test_listed_classes_take_in_their_parts():
    organs = rl.LabelSpace(["btcv", "lits"], classes=["liver", "spleen"])
    assert organs.class_names == ("background", "liver", "spleen")
    assert [may_be(organs, "lits", value) for value in (0, 2)] == [{"background", "spleen"}, {"liver"}]
    assert may_be(organs, "btcv", 7) == {"background"}
    tumours = rl.LabelSpace(["btcv", "lits"], classes=["liver_tumor"])
    assert may_be(tumours, "btcv", 6) == {"background", "liver_tumor"}
    assert may_be(tumours, "lits", 1) == {"background"}
    roads = rl.LabelSpace(["cityscapes", "mapillary_vistas_v1_2"], classes=["road", "car"])
    assert may_be(roads, "cityscapes", 7) == may_be(roads, "mapillary_vistas_v1_2", 24) == {"road"}
    assert may_be(roads, "mapillary_vistas_v1_2", 7) == {"background", "road"}  # tables disagree on a bike lane
    assert roads.encode("cityscapes")(0) == roads.unknown_id


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore:these datasets cannot tell apart")
def test_a_label_always_holds_the_truth_in_random_trees_of_classes(seed):
    """A pixel is some node of a tree. Each site labels it by the nearest of its classes at or above that node."""
    rng = np.random.default_rng(seed)
    parents = dict.fromkeys(f"n{number}" for number in range(10))
    for number in range(1, 10):
        if rng.random() < 0.7:
            parents[f"n{number}"] = f"n{rng.integers(number)}"

    def nearest(node, names):
        while node is not None and node not in names:
            node = parents[node]
        return node or "background"

    sites = {f"site{n}": ["background", *rng.choice(list(parents), 3, replace=False).tolist()] for n in range(3)}
    tree = table("tree", "background", *parents).relate(part_of={n: p for n, p in parents.items() if p})
    datasets = {"tree": tree, **{site: table(site, *names) for site, names in sites.items()}}
    for classes in None, rng.choice(list(parents), 4, replace=False).tolist():
        space = rl.LabelSpace(datasets, classes=classes)
        for site, names in sites.items():
            truths = {name: set() for name in names}
            for node in None, *parents:
                truths[nearest(node, names)].add(nearest(node, space.class_names))
            assert [may_be(space, site, value) for value in range(4)] == list(truths.values())


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (["btcv"], TypeError, "a list or a dict"),
        ([[]], rl.ConventionError, "at least one dataset"),
        ([[get("btcv").keep("liver"), get("btcv").keep("spleen")]], rl.ConventionError, "pass a dict"),
        ([["btcv", "voc"], "shared"], rl.ConventionError, "share no class"),
        ([["btcv"], "liver"], rl.ConventionError, r"pass \['liver'\]"),
        ([["btcv"], ["livre"]], rl.ConventionError, "Did you mean 'liver'"),
        ([["btcv"], ["liver", "Liver"]], rl.ConventionError, "more than once"),
        ([["btcv"], []], rl.ConventionError, "needs 2 to"),
        ([["btcv"], ["kidney", "left_kidney", "right_kidney"]], rl.ConventionError, "nothing of kidney"),
        ([[table("twice", "a", "A")]], rl.ConventionError, "several classes named"),
        ([[table("big", *map(str, range(9000)))]], rl.ConventionError, "8,192 classes"),
    ],
)
def test_mistakes_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        rl.LabelSpace(*arguments)


def test_datasets_answer_to_their_names():
    space = rl.LabelSpace({"site": "amos22", "LiTS": get("lits")})
    assert space.encode("site") == space.encode("AMOS") == space.encode(get("amos")) != space.encode("lits")
    assert list(space.datasets) == ["site", "LiTS"]
    with pytest.raises(rl.ConventionError, match="Choose from site, LiTS"):
        space.encode("btcv")


def test_it_warns_of_classes_that_no_label_tells_apart():
    with pytest.warns(UserWarning, match=r"cannot tell apart left_kidney from right_kidney\. "):
        rl.LabelSpace(["kits23", "lits"], classes=["left_kidney", "right_kidney", "liver"])
    rl.LabelSpace({organ: get("btcv").keep(organ) for organ in ("liver", "spleen", "aorta")})  # each rules others out


def test_predictions_go_back_to_each_dataset(abdomen):
    def predicted(*names):
        return [abdomen.class_names.index(name) for name in names]

    assert abdomen.from_train("btcv")(list(range(14))).tolist() == list(range(14))
    assert abdomen.from_train("btcv")(predicted("liver_tumor")).tolist() == [6]
    assert abdomen.from_train("kits23")(predicted("left_kidney", "kidney_cyst", "liver")).tolist() == [1, 3, 0]
    with pytest.raises(rl.UnknownLabelError, match=r"'kidney_tumor'\. In btcv it may be any of right_kidney, left_kid"):
        abdomen.from_train("btcv")(predicted("kidney_tumor"))
    told = abdomen.from_train("btcv", missing={"kidney_tumor": "left_kidney", "*": "ignore"})
    assert told([15, 16]).tolist() == [3, 255]
    with pytest.raises(rl.LabelRangeError):
        abdomen.from_train("btcv")([abdomen.num_classes])


def test_a_shared_class_goes_back_as_its_whole():
    assert rl.LabelSpace(["btcv", "lits"], classes="shared").from_train("lits")([0, 1]).tolist() == [0, 1]


def test_predictions_go_back_to_colours():
    streets = rl.LabelSpace(["cityscapes_color", "mapillary_vistas_v1_2"])
    classes = [streets.class_names.index(name) for name in ("curb", "bird")]
    assert streets.from_train("cityscapes_color")([*classes, 255]).tolist() == [[244, 35, 232], [0, 0, 0], [0, 0, 0]]


def refusal(space, dataset, name, missing=None):
    with pytest.raises(rl.UnknownLabelError) as error:
        space.from_train(dataset, missing=missing)([space.class_names.index(name)])
    return str(error.value)


def pasted(message):
    """The ``missing`` that a message says to pass."""
    return ast.literal_eval(re.search(r"pass missing=(\{.*\})", message)[1])


def scores(space, *pixels):
    """Logits of shape (pixels, classes), which are -50 for each class that a pixel's dict does not name."""
    return np.float32([[pixel.get(name, -50) for name in space.class_names] for pixel in pixels])


def test_a_refused_class_is_told_each_way_forward_and_what_it_does(abdomen):
    assert refusal(abdomen, "btcv", "kidney_tumor").splitlines()[-4:] == [
        "  Class 15 is 'kidney_tumor'. In btcv it may be any of right_kidney, left_kidney, "
        "and values cannot tell which.",
        "  To choose among those at each pixel by the model's scores, call space.predict('btcv', logits).",
        "  To write such pixels as 255, which is no class of btcv, "
        "pass missing={'kidney_tumor': 'ignore', 'kidney_cyst': 'ignore'}.",
        "  With missing={'kidney_tumor': <a label of btcv>}, every pixel of it is written as that one label, "
        "which is right only if you know that they all are.",
    ]


def test_the_advice_once_pasted_refuses_no_class_and_changes_no_other(abdomen):
    missing = pasted(refusal(abdomen, "btcv", "kidney_tumor"))
    assert abdomen.from_train("btcv", missing=missing)(list(range(17))).tolist() == [*range(14), 6, 255, 255]


def test_the_advice_keeps_what_the_user_has_said(abdomen):
    message = refusal(abdomen, "btcv", "kidney_cyst", missing={"kidney_tumor": "left_kidney"})
    assert pasted(message) == {"kidney_tumor": "left_kidney", "kidney_cyst": "ignore"}


def test_the_advice_never_makes_background_of_a_class_that_the_dataset_lacks():
    message = refusal(rl.LabelSpace(["brats2021", "brats2024"]), "brats2021", "resection_cavity")
    assert pasted(message) == {"resection_cavity": "ignore"}
    assert "background" not in message
    assert "predict" not in message


def test_the_advice_for_many_classes_is_a_default():
    names = [f"lesion{number}" for number in range(20)]
    lesions = table("lesions", "background", *names).relate(part_of=dict.fromkeys(names, "kidney"))
    space = rl.LabelSpace(["btcv", lesions])
    missing = pasted(refusal(space, "btcv", "lesion0"))
    assert missing == {"*": "ignore"}
    assert space.from_train("btcv", missing=missing)(list(range(34))).tolist() == [*range(14), *[255] * 20]


def test_the_advice_avoids_255_where_that_is_a_class():
    labels = [rl.Label("background", 0, 0), rl.Label("left_kidney", 128, 1), rl.Label("right_kidney", 255, 2)]
    space = rl.LabelSpace({"site": rl.Convention("grey", labels), "kits": "kits19"})
    message = refusal(space, "site", "kidney_tumor")
    assert pasted(message) == {"kidney_tumor": -1}
    assert "space.predict('site', logits)" in message


@pytest.mark.parametrize("container", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
class TestPredict:
    def test_a_tumour_goes_to_the_likelier_kidney(self, container):
        space = rl.LabelSpace(["totalsegmentator_v2", "btcv", "kits23"])
        logits = scores(space, {"kidney_tumor": 5, "kidney_left": 1}, {"kidney_tumor": 5, "kidney_right": 1})
        assert space.predict("btcv", container(logits)).tolist() == [3, 2]
        assert space.predict("kits23", container(logits)).tolist() == [2, 2]

    def test_a_near_certain_tumour_does_not_drown_its_side(self, abdomen, container):
        logits = scores(abdomen, {"kidney_tumor": 30, "left_kidney": -20}, {"kidney_tumor": 30, "right_kidney": -20})
        assert abdomen.predict("btcv", container(logits)).tolist() == [3, 2]

    def test_parts_together_outweigh_the_likeliest_class(self, abdomen, container):
        logits = scores(abdomen, {"background": 0.5, "liver": 0, "liver_tumor": 0})
        assert abdomen.predict("btcv", container(logits)).tolist() == [6]
        assert abdomen.predict("lits", container(logits)).tolist() == [0]

    @pytest.mark.parametrize("dataset", ["btcv", "lits", "kits23"])
    def test_it_gives_the_label_whose_set_is_most_probable(self, abdomen, dataset, container):
        logits = 3 * np.random.default_rng(0).normal(size=(2, 17, 4, 5, 6))
        before = logits.copy()
        sets = abdomen.sets[abdomen.encode(dataset)(list(range(get(dataset).num_classes)))]
        expected = np.einsum("lc,bc...->bl...", sets, np.exp(logits)).argmax(1)

        stored = abdomen.predict(dataset, container(logits))

        assert type(stored) is type(container(logits))
        assert np.asarray(stored).dtype == np.uint8
        np.testing.assert_array_equal(stored, expected)
        np.testing.assert_array_equal(logits, before)

    def test_it_writes_colours_and_ignores_what_the_dataset_does(self, container):
        streets = rl.LabelSpace(["cityscapes_color", "mapillary_vistas_v1_2"])
        logits = scores(streets, {"curb": 1}, {"bird": 1})
        assert streets.predict("cityscapes_color", container(logits)).tolist() == [[244, 35, 232], [0, 0, 0]]

    def test_it_refuses_a_class_whose_label_scores_cannot_tell(self, container):
        space = rl.LabelSpace(["btcv", "kits23"], classes=["kidney", "liver"])
        logits = container(scores(space, {"liver": 1}, {"kidney": 1}))
        assert space.predict("btcv", logits[:1]).tolist() == [6]
        with pytest.raises(rl.UnknownLabelError, match="any of right_kidney, left_kidney") as error:
            space.predict("btcv", logits)
        assert "space.predict" not in str(error.value)
        assert space.predict("btcv", logits, missing=pasted(str(error.value))).tolist() == [6, 255]

    def test_minus_infinity_rules_a_class_out(self, abdomen, container):
        logits = scores(abdomen, {"background": -np.inf, "liver": 1})
        assert abdomen.predict("btcv", container(logits)).tolist() == [6]

    @pytest.mark.parametrize("score", [np.nan, np.inf])
    def test_a_score_that_is_no_number_is_not_background(self, abdomen, score, container):
        with pytest.raises(rl.LabelError, match="NaN or infinity"):
            abdomen.predict("btcv", container(scores(abdomen, {"liver": score})))

    def test_the_classes_must_be_on_axis_1(self, abdomen, container):
        with pytest.raises(rl.LabelShapeError, match="17 classes on axis 1"):
            abdomen.predict("btcv", container(np.zeros((17, 4, 4))))


def test_predict_takes_no_list(abdomen):
    with pytest.raises(rl.LabelDtypeError, match="a NumPy array or a tensor, not list"):
        abdomen.predict("btcv", [[0.0] * 17])


@pytest.mark.gpu
def test_predict_is_the_same_under_autocast_and_stays_on_the_device(batch):
    space, _, logits, _ = batch
    logits = logits.float()
    with torch.autocast(DEVICE, torch.bfloat16):
        stored = space.predict("btcv", MetaTensor(logits))
    assert stored.device == logits.device
    assert stored.tolist() == space.predict("btcv", logits.detach().float().cpu().numpy()).tolist()


def test_more_classes_than_a_byte_holds():
    space = rl.LabelSpace([table("a", "background", *(f"a{n}" for n in range(300))), "lits"])
    assert space.ignore_index == -100
    assert space.to_train("lits")([0, 2]).tolist() == [-100, 302]
    with pytest.raises(rl.LabelDtypeError, match="which uint8 cannot hold"):
        space.encode("lits", "uint8")
    with pytest.raises(ValueError, match="none of the ids"):
        space.encode("lits", unmapped=-100)


def test_a_saved_space_keeps_its_tables_whatever_is_learnt_later(abdomen, tmp_path, monkeypatch):
    abdomen.to_file(tmp_path / "space.json")
    expected = {
        name: (abdomen.encode(name), abdomen.to_train(name), abdomen.from_train(name)) for name in abdomen.datasets
    }
    empty = vocabulary.Vocabulary({}, {}, frozenset(), {}, frozenset())
    monkeypatch.setattr(vocabulary, "built_in", lambda: empty)
    assert rl.LabelSpace(["btcv", "lits", "kits23"]) != abdomen
    for space in rl.LabelSpace.from_file(tmp_path / "space.json"), pickle.loads(pickle.dumps(abdomen)):
        assert space == abdomen
        assert repr(space) == repr(abdomen)
        assert (space.sets == abdomen.sets).all()
        assert {x: (space.encode(x), space.to_train(x), space.from_train(x)) for x in space.datasets} == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "upgrade"),
        ({"kind": None}, "not a label space"),
        ({"sets": [[0, 99]]}, "several of its classes"),
        ({"sets": [list(range(17))]}, "needs one of the space's ids"),
        ({"datasets": [{}]}, "field is missing"),
    ],
)
def test_a_damaged_file_is_refused(abdomen, change, words, tmp_path):
    path = tmp_path / "space.json"
    abdomen.to_file(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(rl.ConventionError, match=f"space.json: .*{words}"):
        rl.LabelSpace.from_file(path)


def test_it_shows_as_a_table(abdomen):
    rows = [line.split() for line in str(abdomen).splitlines()]
    assert ["6", "liver", "{liver}", "liver", "{background}"] in rows
    assert "to_train('kits23') ignores background, kidney." in str(abdomen)


def test_names_with_markup_stay_text():
    name = "<script>\x1b[2J"
    space = rl.LabelSpace({name: table("a", "background", name), "lits": "lits"})
    assert "\x1b" not in repr(space)
    assert "<script>" not in space._repr_html_()
    assert space._repr_html_().count("<tr>") == 1 + space.num_classes


@pytest.fixture(scope="module", params=[["btcv", "lits", "kits23"], ["totalsegmentator_v2", "btcv"]], ids=["17", "118"])
def batch(request):
    """A space, some pixels of each of its ids, logits for them, and the set of each pixel."""
    space = rl.LabelSpace(request.param)
    generator = torch.Generator().manual_seed(0)
    ids = (torch.randperm(2 * 20 * 30, generator=generator) % len(space.sets)).reshape(2, 20, 30)
    logits = 5 * torch.randn(2, space.num_classes, 20, 30, generator=generator, dtype=torch.float64)
    sets = torch.from_numpy(space.sets)[ids].movedim(-1, 1)
    return space, ids.to(DEVICE), logits.to(DEVICE).requires_grad_(), sets.to(DEVICE)


@pytest.mark.gpu
def test_cross_entropy_on_soft_targets_has_the_gradient_of_the_marginal_loss(batch):
    space, ids, logits, sets = batch
    target = space.soft_targets(ids, logits)
    marginal = (logits.logsumexp(1) - logits.masked_fill(~sets, -torch.inf).logsumexp(1)).mean()
    (ours,) = torch.autograd.grad(F.cross_entropy(logits, target), logits)
    (expected,) = torch.autograd.grad(marginal, logits)
    torch.testing.assert_close(ours, expected, rtol=1e-9, atol=1e-15)
    assert not target.requires_grad
    assert not target[~sets].any()
    for other in ids[:, None], ids.to(torch.uint8), ids.float(), MetaTensor(ids[:, None]), ids.cpu():
        assert torch.equal(space.soft_targets(other, logits), target)
    assert DiceCELoss(softmax=True)(logits, target).isfinite()
    assert torch.equal(space.soft_targets(ids, logits * 1e4).sum(1).round(), torch.ones_like(target[:, 0]))


@pytest.mark.gpu
def test_a_masked_sigmoid_loss_has_no_gradient_where_a_class_is_unknown(batch):
    space, ids, logits, sets = batch
    target, valid = space.binary_targets(ids)
    alone = sets & (sets.sum(1, keepdim=True) == 1)
    assert torch.equal(target, alone.float())
    assert torch.equal(valid, (alone | ~sets).float())
    loss = F.binary_cross_entropy_with_logits(logits, target.double(), weight=valid.double())
    assert torch.equal(torch.autograd.grad(loss, logits)[0] == 0, sets & ~alone)
    assert torch.equal(space.binary_targets(ids[:, None].float())[1], valid)


@pytest.mark.gpu
def test_targets_under_autocast_and_past_the_size_of_huge_pages(batch):
    space, ids, logits, sets = batch
    ids, logits, sets = (torch.cat([x] * 60, -1) for x in (ids, logits.detach().bfloat16(), sets))
    with torch.autocast(DEVICE, torch.bfloat16):
        target = space.soft_targets(ids, logits)
        assert DiceCELoss(softmax=True)(logits, target).isfinite()
    torch.testing.assert_close(target, logits.float().masked_fill(~sets, -torch.inf).softmax(1))


def test_targets_read_no_value_back_from_the_device(batch):
    """On the meta device there are no values, so any operation that needs one raises."""
    space, ids, logits, _ = batch
    seen = []

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.append(str(function))
            return function(*arguments, **options or {})

    with Noting():
        results = space.soft_targets(ids.float().to("meta"), logits.to("meta")), *space.binary_targets(ids.to("meta"))
    assert all(result.is_meta and result.shape == logits.shape for result in results)
    assert seen
    assert not [name for name in seen if "scalar_dense" in name or "nonzero" in name]


@pytest.mark.gpu
@needs_cuda
def test_targets_do_not_synchronise_on_cuda(batch):
    _, ids, logits, _ = batch
    space = pickle.loads(pickle.dumps(batch[0]))  # whose tables are not on the device yet
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = space.soft_targets(ids, logits), *space.binary_targets(ids)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(result.is_cuda for result in results)


def test_bad_ids_and_shapes_are_named(abdomen):
    logits = torch.zeros(1, abdomen.num_classes, 2, 2)
    for make in lambda ids: abdomen.soft_targets(ids, logits), abdomen.binary_targets:
        for value in 255, -1:
            with pytest.raises(rl.LabelRangeError, match=rf"(?s)label {value} .*pad with space.unknown_id"):
                make(torch.tensor([[[0, 1], [value, 2]]]))
        with pytest.raises(rl.LabelFractionError, match=r"1\.5"):
            make(torch.tensor([[[0, 1], [1.5, 2]]]))
    with pytest.raises(rl.LabelShapeError, match="17 classes on axis 1"):
        abdomen.soft_targets(torch.zeros(1, 2, 2), logits[:, :5])
    with pytest.raises(rl.LabelShapeError, match=r"must be \(1, 2, 2\)"):
        abdomen.soft_targets(torch.zeros(1, 2, 3), logits)


def test_a_field_of_the_sample_picks_the_chain(tmp_path):
    chains = {2021: get("brats2021").to_train(), 2023: [get("brats2023").to_train()]}
    path = tmp_path / "a.nii.gz"
    rl.write_labels(path, np.full((2, 2, 2), 4, np.uint8))
    loaded = np.full((1, 2, 2, 2), 4)
    for step, label in (
        (LabelTransformd("label", chains, by="year"), loaded),
        (LoadLabeld("label", chains, by="year"), path),
    ):
        step = pickle.loads(pickle.dumps(step))
        for year in 2021, np.int64(2021), torch.tensor(2021):
            assert step({"label": label, "year": year})["label"].max() == 3
        with pytest.raises(rl.UnknownLabelError, match="not declared by brats2023"):
            step({"label": label, "year": 2023})
        for sample, words in (
            ({"year": 2024}, "only for 2021, 2023"),
            ({}, "no field"),
            ({"year": [2021, 2023]}, "differs"),
        ):
            with pytest.raises(rl.LabelError, match=words):
                step({"label": label, **sample})
        with pytest.raises(TypeError, match="needs by="):
            type(step)("label", chains)
        with pytest.raises(TypeError, match="needs a dict"):
            type(step)("label", chains[2021], by="year")


def test_real_amos_and_kits_labels_go_through_one_space_into_one_batch(real):
    space = rl.LabelSpace(["amos", "kits19"])
    files = [
        {"label": real / "amos/amos_0013.nii.gz", "dataset": "amos"},
        {"label": real / "kits/kits19_case_00061_segmentation.nii.gz", "dataset": "kits19"},
    ]
    load = LoadLabeld("label", {name: space.encode(name, "uint8") for name in space.datasets}, by="dataset")
    amos, kits = (np.bincount(load(sample)["label"].numpy().ravel(), minlength=len(space.sets)) for sample in files)
    assert amos[space.class_names.index("liver")] == 373508
    assert kits[space.class_names.index("kidney_tumor")] == 23276
    assert kits[space.encode("kits19")(1)] == 124943
    assert may_be(space, "kits19", 1) == {"left_kidney", "right_kidney"}

    resize = mt.Resized("label", 48, size_mode="longest", mode="nearest")
    pad = mt.SpatialPadd("label", (48, 48, 48), value=space.unknown_id)
    pipeline = mt.Compose([load, resize, pad])
    (batch,) = DataLoader(Dataset([{**x, "label": str(x["label"])} for x in files], pipeline), batch_size=2)
    ids = batch["label"]
    logits = torch.zeros(2, space.num_classes, 48, 48, 48, requires_grad=True)
    target = space.soft_targets(ids, logits)
    DiceCELoss(softmax=True)(logits, target).backward()
    liver = space.class_names.index("liver")
    assert target[0, liver].max() == 1
    assert 0 < target[1, liver].max() < 0.1
    assert logits.grad.isfinite().all()
    assert (ids == space.unknown_id).any()
    assert space.binary_targets(ids)[0][1].sum() > 0


@pytest.fixture
def reoriented(tmp_path):
    """A LiTS label, the steps that load and mirror it, and the sample that they give with a perfect model's logits."""
    stored = np.zeros((6, 5, 4), np.uint8)
    stored[:2] = 1
    stored[0, 0] = 2
    path = tmp_path / "label.nii.gz"
    nibabel.save(nibabel.Nifti1Image(stored, np.diag([-1.0, 1, 1, 1])), path)
    prepare = mt.Compose([mt.LoadImaged("image", ensure_channel_first=True), mt.Orientationd("image", "RAS")])
    sample = prepare({"image": path})
    sample["logits"] = torch.cat([sample["image"] == index for index in range(3)]).float()
    return path, prepare, sample


def test_a_prediction_that_is_still_mirrored_is_not_written(reoriented, tmp_path):
    path, _, sample = reoriented
    prediction = rl.LabelSpace(["lits"]).predict("lits", sample["logits"][None])
    with pytest.raises(rl.LabelFileError, match="Invertd"):
        rl.write_labels(tmp_path / "out.nii.gz", prediction[0], like=path)


def test_a_prediction_can_be_inverted(reoriented, tmp_path):
    path, prepare, sample = reoriented
    sample["prediction"] = rl.LabelSpace(["lits"]).predict("lits", sample["logits"][None])
    restored = mt.Invertd("prediction", prepare, orig_keys="image")(sample)["prediction"]
    rl.write_labels(tmp_path / "out.nii.gz", restored, like=path)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "out.nii.gz").dataobj, nibabel.load(path).dataobj)


def test_each_prediction_of_a_batch_keeps_its_own_affine():
    affines = [torch.diag(torch.tensor([size, 1.0, 1, 1])) for size in (2, 3)]
    batch = monai.data.list_data_collate([monai.data.MetaTensor(torch.zeros(3, 4, 4, 4), each) for each in affines])
    predictions = monai.data.decollate_batch(rl.LabelSpace(["lits"]).predict("lits", batch))
    assert [prediction.affine[0, 0].item() for prediction in predictions] == [2, 3]


def test_foreground_is_what_cannot_be_background():
    space = rl.LabelSpace(["lits", "kits19", "chaos_mr"])
    assert space.to_foreground()(space.encode("kits19")([0, 1, 2])).tolist() == [0, 1, 1]
    assert space.to_foreground()([0, space.unknown_id]).tolist() == [0, 0]


def test_a_space_with_no_background_has_no_foreground():
    with pytest.raises(rl.ConventionError, match="no background"):
        rl.LabelSpace(["cityscapes"]).to_foreground()
