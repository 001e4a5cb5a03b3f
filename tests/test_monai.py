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

LOAD = mt.LoadImaged(["image", "label"], ensure_channel_first=True)


@pytest.fixture(params=["generated", "real"])
def case(request, tmp_path):
    if request.param == "real":
        stem = request.getfixturevalue("real") / "upenn-gbm/UPENN-GBM-00003_11"
        return {"image": f"{stem}_T1GD.nii.gz", "label": f"{stem}_segm.nii.gz"}
    scans, label = brain(0)
    for name, volume in ("image", scans["t1c"]), ("label", label + (label == 3).astype(np.uint8)):
        nibabel.save(nibabel.Nifti1Image(volume, np.diag([-2, 1, 3, 1])), tmp_path / f"{name}.nii.gz")
    return {name: str(tmp_path / f"{name}.nii.gz") for name in ("image", "label")}


def test_a_brats_volume_reaches_the_loss(case):
    remap = rlm.LabelTransformd("label", rl.get_convention("brats2021").to_train())
    crop = mt.RandCropByLabelClassesd(["image", "label"], "label", (32, 32, 32), [0, 0, 0, 1], 4, num_samples=2)
    for batch in DataLoader(Dataset([case] * 2, mt.Compose([LOAD, remap, crop])), num_workers=2):
        label = batch["label"]
        assert (label.shape, label.dtype, int(label.max())) == ((2, 1, 32, 32, 32), torch.int64, 3)
        assert torch.equal(label.affine, batch["image"].affine)
        assert DiceCELoss(to_onehot_y=True, softmax=True)(torch.zeros(2, 4, 32, 32, 32), label).isfinite()
    np.testing.assert_array_equal(remap(LOAD(case))["label"].affine, nibabel.load(case["label"]).affine)


@pytest.mark.parametrize("workers", [0, 2])
def test_without_the_remap_the_error_names_the_label_the_count_and_the_file(case, workers):
    count = np.count_nonzero(nibabel.load(case["label"]).get_fdata() == 4)
    assert count == 6558 or "UPENN" not in case["label"]
    with pytest.raises(RuntimeError) as caught:
        next(
            iter(
                DataLoader(Dataset([case], mt.Compose([LOAD, rlm.AssertLabelRanged("label", 4)])), num_workers=workers)
            )
        )
    assert f"label 4 is outside 0..3 ({count:,} voxels" in str(caught.value) and case["label"] in str(caught.value)


def test_every_public_transform_has_a_d_form():
    for name in serial.TRANSFORMS.keys() & set(rl.__all__):
        assert getattr(rlm, f"{name}d").wraps is getattr(rl, name)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_cached_swap_is_applied_once(context):
    data = CacheDataset(
        [{"label": np.uint8([[1, 2]])}], mt.Compose([rlm.RemapLabelsd("label", {1: 2, 2: 1})]), progress=False
    )
    assert data._cache[0]["label"].tolist() == [[2, 1]]
    assert next(iter(DataLoader(data, num_workers=1, multiprocessing_context=context)))["label"].tolist() == [[[2, 1]]]


def test_a_persistent_cache_follows_the_mapping_only_when_it_hashes_it(tmp_path):
    def first(target, **options):
        step = mt.Compose([rlm.RemapLabelsd("label", {4: target})])
        return PersistentDataset([{"label": 4}], step, tmp_path, **options)[0]["label"]

    assert [first(3), first(2)] == [3, 3]
    assert [first(target, hash_transform=pickle_hashing) for target in (3, 2, 3)] == [3, 2, 3]


def test_bundles():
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
    assert (train(sample)["label"].item(), colors(remap(sample))["label"].tolist()) == (3, [[255], [0], [0]])


def test_only_the_named_keys_change():
    sample = {"label": np.array([4]), "other": np.array([4])}
    out = rlm.RemapLabelsd(["label", "absent"], {4: 3}, allow_missing_keys=True)(sample)
    assert (out["label"], out["other"], sample["label"]) == (3, 4, 4)
    with pytest.raises(KeyError, match="absent"):
        rlm.RemapLabelsd("absent", {4: 3})(sample)
    with pytest.raises(TypeError, match="LabelTransformd"):
        rl.RemapLabels({4: 3})(sample)


@pytest.mark.parametrize(
    "chain", [rl.get_convention("binary255").to_train(), rl.RGBToClassIndex(["#000000", "#ffffff"])]
)
@pytest.mark.parametrize("channel_first", [True, False])
def test_colours_end_with_one_channel_before_or_after_it_is_put_first(tmp_path, chain, channel_first):
    Image.fromarray(mask := town(0)[1][:, :90]).save(tmp_path / "a.png")
    steps = [mt.LoadImaged("label", ensure_channel_first=channel_first), rlm.LabelTransformd("label", chain)]
    out = mt.Compose(steps + [mt.EnsureChannelFirstd("label")] * (not channel_first))({"label": tmp_path / "a.png"})
    np.testing.assert_array_equal(out["label"], mask[None, ..., 0].transpose(0, 2, 1) // 255)


def test_regions_replace_the_channel_and_equal_monais():
    label = MetaTensor(np.random.default_rng(0).choice([0.0, 1, 2, 4], (1, 6, 7, 8)), meta={"case": 7})
    brats = rl.get_convention("brats2021")
    regions = rlm.LabelTransformd("label", brats.to_regions())({"label": label})
    np.testing.assert_array_equal(regions["label"], mt.ConvertToMultiChannelBasedOnBratsClasses()(label))
    back = rlm.LabelTransformd("label", brats.from_regions())(regions)["label"]
    assert torch.equal(back, label) and back.meta["case"] == 7
    one_hot = rlm.OneHotLabelsd("label", 5)({"label": label})["label"]
    np.testing.assert_array_equal(one_hot, mt.AsDiscrete(to_onehot=5)(label))


def test_geometry_still_inverts():
    chain = mt.Compose([mt.Flipd("label", 0), rlm.RemapLabelsd("label", {4: 3})])
    assert chain.inverse(chain({"label": MetaTensor([[[4.0], [0.0]]])}))["label"].tolist() == [[[3], [0]]]


def test_spacing_that_interpolates_is_caught():
    sample = {"label": MetaTensor(brain(0)[1][None].astype(np.float32))}
    with pytest.raises(rl.UnknownLabelError, match="nearest-neighbour"):
        rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 1.7))(sample)
    checked = mt.Compose([rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 1.7, mode="nearest"))])
    assert checked(sample)["label"].shape == (1, 38, 38, 29)


def volume():
    return {"label": MetaTensor(brain(0)[1][None, ::4, ::4, ::4].astype(np.float32) * 2)}


@pytest.mark.parametrize("lazy", [True, False, None])
@pytest.mark.parametrize("watch", [rlm.AssertNoNewLabelsd, lambda keys, step: rl.AssertNoNewLabels(step, keys=keys)])
def test_a_watched_step_gives_what_it_would_alone(lazy, watch):
    def run(wrap):
        mode = "bilinear" if lazy else "nearest"  # which the overrides replace
        steps = [
            wrap("label", mt.Spacingd("label", 0.7, mode=mode, lazy=True)),
            wrap("label", mt.RandRotated("label", 1.0, prob=1, mode=mode)),
            mt.RandZoomd("label", prob=1, mode=mode),
        ]
        pipeline = mt.Compose(pickle.loads(pickle.dumps(steps)), lazy=lazy, overrides={"label": {"mode": "nearest"}})
        out = pipeline.set_random_state(0)(volume())
        return out["label"].clone(), pipeline.inverse(out)["label"]

    for ours, theirs in zip(run(watch), run(lambda keys, step: step), strict=True):
        assert torch.equal(ours, theirs) and torch.equal(ours.affine, theirs.affine)


def test_lazy_resampling_that_will_interpolate_is_caught():
    with pytest.raises(RuntimeError, match="was not in the step's input"):
        mt.Compose([rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 0.7))], lazy=True)(volume())


def test_a_watched_step_is_cached_unless_it_is_random():
    spacing = rlm.AssertNoNewLabelsd("label", mt.Spacingd("label", 2.0, mode="nearest"))
    crop = rlm.AssertNoNewLabelsd("label", mt.RandSpatialCropd("label", 4))
    data = CacheDataset([volume()], mt.Compose([spacing, crop]), progress=False)
    assert (data._cache[0]["label"].shape, data[0]["label"].shape) == (spacing(volume())["label"].shape, (1, 4, 4, 4))


def test_a_bare_chain_knows_the_channels_of_a_file_and_of_a_batch(case):
    regions = rl.get_convention("brats2021").to_regions()
    first = mt.Compose([mt.LoadImage(ensure_channel_first=True), regions])(case["label"])
    later = mt.Compose([mt.LoadImage(), regions, mt.EnsureChannelFirst()])(case["label"])
    assert first.shape == (3, *nibabel.load(case["label"]).shape) and torch.equal(first, later)
    batch = next(iter(DataLoader(Dataset([{"label": MetaTensor(torch.ones(1, 5, 6))}]))))
    assert regions(batch["label"]).shape == rlm.LabelTransformd("label", regions)(batch)["label"].shape == (1, 3, 5, 6)
