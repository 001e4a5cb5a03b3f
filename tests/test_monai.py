"""The transforms in MONAI's pipelines, caches, bundles and loaders."""

import pickle

import nibabel
import numpy as np
import pytest
import torch
from monai import transforms as mt
from monai.bundle import ConfigParser
from monai.data import CacheDataset, DataLoader, Dataset, MetaTensor, PersistentDataset
from monai.data.utils import pickle_hashing
from monai.losses import DiceCELoss
from PIL import Image

import remaplabels as rl
import remaplabels.monai as rlm
from remaplabels.synthetic import brain, town
from remaplabels.transforms import serial

BRATS = rl.get_convention("brats2021")
LOAD = mt.LoadImaged(["image", "label"], ensure_channel_first=True)


@pytest.fixture(params=["generated", "real"])
def case(request, tmp_path):
    """The paths of a scan and of its label, in which the enhancing tumour is 4."""
    if request.param == "real":
        stem = request.getfixturevalue("real") / "upenn-gbm/UPENN-GBM-00003_11"
        return {"image": f"{stem}_T1GD.nii.gz", "label": f"{stem}_segm.nii.gz"}
    scans, label = brain(0)
    label[label == 3] = 4
    paths = {}
    for key, array in ("image", scans["t1c"]), ("label", label):
        paths[key] = str(tmp_path / f"{key}.nii.gz")
        nibabel.save(nibabel.Nifti1Image(array, np.diag([-2, 1, 3, 1])), paths[key])
    return paths


def first_batch(loader):
    return next(iter(loader))


def test_a_brats_volume_reaches_the_loss(case):
    remap = rlm.LabelTransformd("label", BRATS.to_train())
    crop = mt.RandCropByLabelClassesd(
        ["image", "label"], "label", (32, 32, 32), ratios=[0, 0, 0, 1], num_classes=4, num_samples=2
    )

    for batch in DataLoader(Dataset([case] * 2, mt.Compose([LOAD, remap, crop])), num_workers=2):
        label = batch["label"]
        assert label.shape == (2, 1, 32, 32, 32)
        assert label.dtype == torch.int64
        assert int(label.max()) == 3
        assert torch.equal(label.affine, batch["image"].affine)
        assert DiceCELoss(to_onehot_y=True, softmax=True)(torch.zeros(2, 4, 32, 32, 32), label).isfinite()
    np.testing.assert_array_equal(remap(LOAD(case))["label"].affine, nibabel.load(case["label"]).affine)


@pytest.mark.parametrize("workers", [0, 2])
def test_without_the_remap_the_error_names_the_label_the_count_and_the_file(case, workers):
    count = np.count_nonzero(nibabel.load(case["label"]).get_fdata() == 4)
    if "UPENN" in case["label"]:
        assert count == 6558
    data = Dataset([case], mt.Compose([LOAD, rlm.AssertLabelRanged("label", 4)]))

    with pytest.raises(RuntimeError) as caught:
        first_batch(DataLoader(data, num_workers=workers))

    assert f"label 4 is outside 0..3 ({count:,} voxels" in str(caught.value)
    assert case["label"] in str(caught.value)


def test_every_public_transform_has_a_d_form():
    for name in serial.TRANSFORMS.keys() & set(rl.__all__):
        assert getattr(rlm, f"{name}d").wraps is getattr(rl, name)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_cached_swap_is_applied_once(context):
    swap = mt.Compose([rlm.RemapLabelsd("label", {1: 2, 2: 1})])
    data = CacheDataset([{"label": np.uint8([[1, 2]])}], swap, progress=False)
    assert data._cache[0]["label"].tolist() == [[2, 1]]

    batch = first_batch(DataLoader(data, num_workers=1, multiprocessing_context=context))

    assert batch["label"].tolist() == [[[2, 1]]]


def test_a_persistent_cache_follows_the_mapping_only_when_it_hashes_it(tmp_path):
    def remap_4_to(target, hash_transform=None):
        step = mt.Compose([rlm.RemapLabelsd("label", {4: target})])
        return PersistentDataset([{"label": 4}], step, tmp_path, hash_transform=hash_transform)[0]["label"]

    assert remap_4_to(3) == 3
    assert remap_4_to(2) == 3  # stale
    assert remap_4_to(3, pickle_hashing) == 3
    assert remap_4_to(2, pickle_hashing) == 2
    assert remap_4_to(3, pickle_hashing) == 3


def test_a_bundle_builds_the_transforms():
    config = {
        "remap": {"_target_": "remaplabels.monai.RemapLabelsd", "keys": "label", "mapping": {"4": 3}},
        "colors": {"_target_": "remaplabels.monai.ClassIndexToRGBd", "keys": "label", "palette": ["#ff0000"] * 4},
        "train": {
            "_target_": "remaplabels.monai.LabelTransformd",
            "keys": "label",
            "transform": "$remaplabels.get_convention('brats2021').to_train()",
        },
        "imports": ["$import remaplabels"],
    }
    remap, colors, train = map(ConfigParser(config).get_parsed_content, ("remap", "colors", "train"))
    sample = {"label": torch.tensor([[4]])}

    assert train(sample)["label"].item() == 3
    assert colors(remap(sample))["label"].tolist() == [[255], [0], [0]]


def test_only_the_named_keys_change():
    sample = {"label": np.array([4]), "other": np.array([4])}

    out = rlm.RemapLabelsd(["label", "absent"], {4: 3}, allow_missing_keys=True)(sample)

    assert out["label"] == 3
    assert out["other"] == 4
    assert sample["label"] == 4


def test_a_missing_key_is_named():
    with pytest.raises(KeyError, match="absent"):
        rlm.RemapLabelsd("absent", {4: 3})({"label": np.array([4])})


def test_a_bare_transform_given_a_dict_names_its_adapter():
    with pytest.raises(TypeError, match="LabelTransformd"):
        rl.RemapLabels({4: 3})({"label": np.array([4]), "other": np.array([4])})


@pytest.mark.parametrize(
    "chain", [rl.get_convention("binary255").to_train(), rl.RGBToClassIndex(["#000000", "#ffffff"])]
)
@pytest.mark.parametrize("channel_first", [True, False])
def test_colours_end_with_one_channel_before_or_after_it_is_put_first(tmp_path, chain, channel_first):
    _, square_mask = town(0)
    mask = square_mask[:, :90]
    Image.fromarray(mask).save(tmp_path / "a.png")
    steps = [mt.LoadImaged("label", ensure_channel_first=channel_first), rlm.LabelTransformd("label", chain)]
    if not channel_first:
        steps.append(mt.EnsureChannelFirstd("label"))

    out = mt.Compose(steps)({"label": tmp_path / "a.png"})

    indices = mask[..., 0] // 255
    np.testing.assert_array_equal(out["label"], indices.T[None])  # MONAI puts x before y.


def brats_label():
    return MetaTensor(np.random.default_rng(0).choice([0.0, 1, 2, 4], (1, 6, 7, 8)), meta={"case": 7})


def test_regions_replace_the_channel_and_equal_monais():
    label = brats_label()

    regions = rlm.LabelTransformd("label", BRATS.to_regions())({"label": label})
    back = rlm.LabelTransformd("label", BRATS.from_regions())(regions)["label"]

    np.testing.assert_array_equal(regions["label"], mt.ConvertToMultiChannelBasedOnBratsClasses()(label))
    assert torch.equal(back, label)
    assert back.meta["case"] == 7


def test_one_hot_replaces_the_channel_and_equals_monais():
    label = brats_label()

    one_hot = rlm.OneHotLabelsd("label", 5)({"label": label})["label"]

    np.testing.assert_array_equal(one_hot, mt.AsDiscrete(to_onehot=5)(label))


def test_geometry_still_inverts():
    chain = mt.Compose([mt.Flipd("label", 0), rlm.RemapLabelsd("label", {4: 3})])

    out = chain({"label": MetaTensor([[[4.0], [0.0]]])})

    assert chain.inverse(out)["label"].tolist() == [[[3], [0]]]


def test_spacing_that_interpolates_is_caught():
    sample = {"label": MetaTensor(brain(0).label[None].astype(np.float32))}
    with pytest.raises(rl.UnknownLabelError, match="nearest-neighbour"):
        rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 1.7))(sample)
    checked = mt.Compose([rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 1.7, mode="nearest"))])
    assert checked(sample)["label"].shape == (1, 38, 38, 29)


def small_sample():
    """Its labels are even, so interpolating between them makes new ones."""
    return {"label": MetaTensor(brain(0).label[None, ::4, ::4, ::4].astype(np.float32) * 2)}


@pytest.mark.parametrize("lazy", [True, False, None])
@pytest.mark.parametrize("watch", [rlm.AssertNoNewLabelsd, lambda keys, step: rl.AssertNoNewLabels(step, keys=keys)])
def test_a_watched_step_gives_what_it_would_alone(lazy, watch):
    mode = "nearest"
    if lazy:
        mode = "bilinear"  # which the overrides replace

    def forward_and_inverse(wrap):
        steps = [
            wrap("label", mt.Spacingd("label", 0.7, mode=mode, lazy=True)),
            wrap("label", mt.RandRotated("label", 1.0, prob=1, mode=mode)),
            mt.RandZoomd("label", prob=1, mode=mode),
        ]
        pipeline = mt.Compose(pickle.loads(pickle.dumps(steps)), lazy=lazy, overrides={"label": {"mode": "nearest"}})
        out = pipeline.set_random_state(0)(small_sample())
        return out["label"].clone(), pipeline.inverse(out)["label"]

    watched = forward_and_inverse(watch)
    alone = forward_and_inverse(lambda keys, step: step)

    for ours, theirs in zip(watched, alone, strict=True):
        assert torch.equal(ours, theirs)
        assert torch.equal(ours.affine, theirs.affine)


def test_lazy_resampling_that_will_interpolate_is_caught():
    with pytest.raises(RuntimeError, match="was not in the step's input"):
        mt.Compose([rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 0.7))], lazy=True)(small_sample())


def test_a_watched_step_is_cached_unless_it_is_random():
    spacing = rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 2.0, mode="nearest"))
    crop = rlm.AssertNoNewLabelsd("label", mt.RandSpatialCropd("label", 4))
    data = CacheDataset([small_sample()], mt.Compose([spacing, crop]), progress=False)

    assert data._cache[0]["label"].shape == spacing(small_sample())["label"].shape
    assert data[0]["label"].shape == (1, 4, 4, 4)


def test_a_bare_chain_knows_the_channels_of_a_file(case):
    regions = BRATS.to_regions()

    channel_put_first = mt.Compose([mt.LoadImage(ensure_channel_first=True), regions])(case["label"])
    channel_put_later = mt.Compose([mt.LoadImage(), regions, mt.EnsureChannelFirst()])(case["label"])

    assert channel_put_first.shape == (3, *nibabel.load(case["label"]).shape)
    assert torch.equal(channel_put_first, channel_put_later)


def test_a_chain_knows_the_channels_of_a_batch():
    regions = BRATS.to_regions()
    batch = first_batch(DataLoader(Dataset([{"label": MetaTensor(torch.ones(1, 5, 6))}])))

    assert regions(batch["label"]).shape == (1, 3, 5, 6)
    assert rlm.LabelTransformd("label", regions)(batch)["label"].shape == (1, 3, 5, 6)
