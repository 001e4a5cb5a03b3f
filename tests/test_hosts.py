"""albumentations, torchvision, TorchIO, Raster Vision, Hugging Face and a plain DataLoader."""

import importlib.metadata
from dataclasses import dataclass

import albumentations as A
import cv2
import datasets
import numpy as np
import pytest
import torch
import torchio as tio
from albumentations.pytorch import ToTensorV2
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

import remaplabels as rl
from remaplabels.albumentations import MaskOnly
from remaplabels.synthetic import town, write_town_folder
from remaplabels.torchio import LabelMapTransform
from remaplabels.transforms import serial

BINARY = rl.get_convention("binary255")
BRATS = rl.get_convention("brats2021")
IMAGE, MASK = town(0, 64)
INDICES = MASK[..., 0] // 255


@pytest.mark.parametrize("source", ["generated", "real"])
def test_a_three_channel_mask_reaches_the_loss_on_every_sample(request, source):
    mask = MASK
    if source == "real":
        path = request.getfixturevalue("real") / "spacenet4-atlanta/sample_fp_mask_from_geojson.tif"
        mask = np.stack([rl.read_labels(path)] * 3, -1)
    cast = MaskOnly([rl.AssertLabelRange(2), rl.CastLabelDtype()])
    pipeline = A.Compose([MaskOnly(BINARY.to_train("uint8")), A.Rotate(p=0.5), cast, ToTensorV2()], seed=0)
    for _ in range(20):
        out = pipeline(image=mask, mask=mask)
        assert out["mask"].dtype == torch.int64
        assert out["mask"].unique().tolist() == [0, 1]
        assert out["image"].max() == 255
        assert torch.nn.CrossEntropyLoss()(torch.zeros(1, 2, *mask.shape[:2]), out["mask"][None]).isfinite()


def test_a_fortran_ordered_mask_goes_on_through_opencv():
    pipeline = A.Compose([MaskOnly(BINARY.to_train("uint8")), A.HorizontalFlip(p=1), ToTensorV2()])
    np.testing.assert_array_equal(pipeline(image=IMAGE, mask=np.asfortranarray(MASK))["mask"], INDICES[:, ::-1])


@pytest.fixture
def binarize():
    """An albumentations pipeline with a second mask and a second image."""
    return A.Compose([MaskOnly(BINARY.to_train("uint8"))], additional_targets={"second": "mask", "other": "image"})


def test_albumentations_changes_each_mask_and_no_image(binarize):
    out = binarize(image=IMAGE, mask=MASK, second=MASK, other=MASK, masks=[MASK] * 3)

    np.testing.assert_array_equal([out["mask"], out["second"], *out["masks"]], [INDICES] * 5)
    np.testing.assert_array_equal([out["image"], out["other"]], [IMAGE, MASK])


def test_albumentations_takes_stacked_masks(binarize):
    np.testing.assert_array_equal(binarize(image=IMAGE, masks=MASK[None])["masks"], INDICES[None])


def test_albumentations_takes_a_volume_and_a_stack_of_them(binarize):
    volume = np.stack([MASK] * 2)

    one = binarize(volume=volume, mask3d=volume)
    stack = binarize(volumes=volume[None], masks3d=volume[None])

    np.testing.assert_array_equal(one["mask3d"], [INDICES] * 2)
    np.testing.assert_array_equal(one["volume"], volume)
    np.testing.assert_array_equal(stack["masks3d"], [[INDICES] * 2])


def test_a_volume_of_four_rows_is_not_taken_for_rgba():
    white = np.full((2, 4, 5, 3), 255, np.uint8)
    pipeline = A.Compose([MaskOnly(rl.RGBToClassIndex(["#000000", "#ffffff"]))])

    assert pipeline(volume=white, mask3d=white)["mask3d"].tolist() == np.ones((2, 4, 5)).tolist()


def test_a_sample_without_a_mask_gains_none():
    assert MaskOnly(BINARY.to_train())(image=IMAGE).keys() == {"image"}


def remap_and_flip():
    return [MaskOnly([BINARY.to_train("uint8"), rl.RemapLabels({1: 7})]), A.HorizontalFlip(p=1)]


@pytest.mark.parametrize("data_format", ["json", "yaml"])
def test_a_pipeline_is_saved_and_loaded(tmp_path, data_format):
    A.save(A.Compose(remap_and_flip()), tmp_path / "saved", data_format)

    out = A.load(tmp_path / "saved", data_format)(image=IMAGE, mask=MASK)

    np.testing.assert_array_equal(out["mask"], INDICES[:, ::-1] * 7)


def test_a_pipeline_is_replayed():
    replay = A.ReplayCompose(remap_and_flip())(image=IMAGE, mask=MASK)["replay"]

    out = A.ReplayCompose.replay(replay, image=IMAGE, mask=MASK)

    np.testing.assert_array_equal(out["mask"], INDICES[:, ::-1] * 7)


def test_regions_keep_their_order_in_yaml(tmp_path):
    A.save(A.Compose([MaskOnly(BRATS.to_regions())]), tmp_path / "saved", "yaml")
    edema = INDICES * 2

    regions = A.load(tmp_path / "saved", "yaml")(image=IMAGE, mask=edema)["mask"]

    assert regions.any(axis=(1, 2)).tolist() == [False, True, False]  # It is only in the whole tumour.


def test_a_pipeline_saved_in_format_1_loads():
    remap = {"type": "RemapLabels", "tolerance": 0.001, "mapping": {"4": 3}, "unmapped": "keep"}
    mask_only = {
        "__class_fullname__": "remaplabels.albumentations.MaskOnly",
        "p": 1.0,
        "transform": {"format": 1, "steps": [remap]},
    }

    step = A.from_dict({"transform": mask_only})

    assert step(mask=np.array([[4]]))["mask"] == 3


def test_a_bare_transform_in_albumentations_names_its_adapter():
    with pytest.raises(TypeError, match="MaskOnly"):
        A.Compose([BINARY.to_train()])
    with pytest.raises(TypeError, match="MaskOnly"):
        BINARY.to_train()(image=IMAGE, mask=MASK)


def test_a_bare_transform_in_torchio_names_its_adapter():
    with pytest.raises(TypeError, match="LabelMapTransform"):
        tio.Compose([BINARY.to_train()])(subject())
    with pytest.raises(TypeError, match="LabelMapTransform"):
        rl.RemapLabels({4: 3})(subject().seg)


def test_a_torchvision_sample_with_nothing_marked_as_a_mask_is_refused():
    pipeline = v2.Compose([BINARY.to_train()])

    with pytest.raises(TypeError, match=r"tv_tensors\.Mask"):
        pipeline(IMAGE, MASK)
    with pytest.raises(TypeError, match=r"tv_tensors\.Mask"):
        pipeline(tv_tensors.Image(IMAGE))


def test_torchvision_changes_each_mask_and_nothing_else():
    image = tv_tensors.Image(MASK[..., 0])
    mask = tv_tensors.Mask(MASK[..., 0])
    pipeline = v2.Compose([v2.RandomHorizontalFlip(p=1), BINARY.to_train()])

    flipped_image, target = pipeline(image, {"masks": [mask], "id": 255})

    assert type(target["masks"][0]) is tv_tensors.Mask
    np.testing.assert_array_equal(target["masks"][0], INDICES[:, ::-1])
    assert target["id"] == 255
    assert int(flipped_image.max()) == 255
    assert int(mask.max()) == 255


def test_new_labels_are_caught_in_albumentations():
    linear = A.Compose([rl.AssertNoNewLabels(A.Resize(50, 50, mask_interpolation=cv2.INTER_LINEAR))])
    nearest = A.Compose([rl.AssertNoNewLabels(A.Resize(50, 50))])

    with pytest.raises(rl.UnknownLabelError, match="label 1 was not"):
        linear(image=IMAGE, mask=INDICES * 2)
    assert nearest(image=IMAGE, mask=INDICES * 2)["mask"].shape == (50, 50)


def test_new_labels_are_caught_in_torchvision():
    with pytest.raises(rl.UnknownLabelError, match="label 1 was not"):
        v2.Compose([rl.AssertNoNewLabels(v2.Resize(50))])(Image.fromarray(IMAGE), Image.fromarray(INDICES * 2))


def subject():
    fours = torch.full((1, 8, 8, 8), 4, dtype=torch.uint8)
    return tio.Subject(
        scan=tio.ScalarImage(tensor=fours), seg=tio.LabelMap(tensor=fours), other=tio.LabelMap(tensor=fours)
    )


def largest(image):
    return int(image.data.max())


def remap_all_but_other():
    return LabelMapTransform([rl.RemapLabels({4: 3}), rl.SqueezeLabelChannel()], exclude=["other"])


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(lambda step: step, id="alone"),
        pytest.param(lambda step: tio.Compose([tio.RandomFlip(), step]), id="Compose"),
        pytest.param(lambda step: tio.OneOf([step]), id="OneOf"),
    ],
)
def test_torchio_changes_only_the_chosen_labels_and_so_does_its_history(wrap):
    original = subject()

    out = wrap(remap_all_but_other())(original)

    assert largest(out.seg) == 3
    assert largest(out["seg"]) == 3
    assert largest(out.other) == 4
    assert largest(out.scan) == 4
    assert largest(original.seg) == 4
    assert largest(out.get_composed_history()(original).seg) == 3


def test_a_torchio_queue_yields_remapped_patches():
    data = tio.SubjectsDataset([subject()] * 2, remap_all_but_other())
    queue = tio.Queue(data, max_length=4, samples_per_volume=2, sampler=tio.UniformSampler(4), num_workers=1)

    batch = next(iter(tio.SubjectsLoader(queue, batch_size=4)))

    assert batch["seg"][tio.DATA].unique().tolist() == [3]


def test_torchio_takes_a_lone_label_map_or_tensor():
    step = remap_all_but_other()

    assert largest(step(subject().seg)) == 3
    assert int(step(subject().seg.data).max()) == 3


def test_regions_become_the_channels_of_a_label_map():
    assert LabelMapTransform(BRATS.to_regions())(subject()).seg.shape == (3, 8, 8, 8)


def test_raster_vision_yields_indices_from_three_channel_files(tmp_path):
    learner = pytest.importorskip("rastervision.pytorch_learner")
    write_town_folder(tmp_path, 2)
    images = str(tmp_path / "images")
    masks = str(tmp_path / "masks")

    _, stored = learner.SemanticSegmentationImageDataset(images, masks)[0]
    _, label = learner.SemanticSegmentationImageDataset(images, masks, transform=MaskOnly(BINARY.to_train()))[1]

    assert stored.shape == (128, 128, 3)
    assert label.dtype == torch.int64
    np.testing.assert_array_equal(label, town(1)[1][..., 0] // 255)


def test_hugging_face_with_transform():
    data = datasets.Dataset.from_dict({"annotation": [Image.fromarray(MASK)]})
    to_train = BINARY.to_train()
    data = data.with_transform(lambda batch: {"labels": [to_train(mask) for mask in batch["annotation"]]})
    np.testing.assert_array_equal(data[0]["labels"], INDICES)


class MixedDtypes(torch.utils.data.Dataset):
    LABELS = np.uint8([1, 2, 3]), np.int16([300, -1, -100]), np.float32([4, 5, 6])

    def __init__(self, chain):
        self.chain = chain

    def __len__(self):
        return len(self.LABELS)

    def __getitem__(self, index):
        return self.chain(self.LABELS[index].repeat(20))


def batch_from_a_worker(chain, context):
    rl.load_kernels()
    return next(iter(DataLoader(MixedDtypes(chain), batch_size=3, num_workers=1, multiprocessing_context=context)))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_mixed_dtypes_collate_in_a_worker(context):
    batch = batch_from_a_worker(rl.CastLabelDtype(), context)

    assert batch[:, ::20].tolist() == [[1, 2, 3], [300, -1, -100], [4, 5, 6]]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_an_error_comes_back_whole_from_a_worker(context):
    with pytest.raises(rl.LabelDtypeError, match=r"label -100 does not fit uint8.*\(20 elements, first at \(40,\)\)"):
        batch_from_a_worker(rl.CastLabelDtype("uint8"), context)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"include": ["sge"]}, KeyError, "sge"),
        ({"exclude": ["ohter"]}, KeyError, "ohter"),
        ({"include": ["seg", "scan"]}, TypeError, "'scan' is not marked"),
    ],
)
def test_torchio_refuses_keys_that_would_leave_a_label_as_it_is(options, error, message):
    with pytest.raises(error, match=message):
        LabelMapTransform(rl.RemapLabels({4: 3}), **options)(subject())


def test_torchio_needs_a_label_unless_told_that_it_may_be_missing():
    remap = rl.RemapLabels({4: 3})
    unlabelled = tio.Subject(scan=subject().scan)

    for given in unlabelled, unlabelled.scan, {"seg": unlabelled.scan.data}:
        with pytest.raises(TypeError, match=r"torchio\.LabelMap"):
            LabelMapTransform(remap)(given)
    assert largest(LabelMapTransform(remap, include=["seg"], allow_missing_keys=True)(unlabelled).scan) == 4


def test_label_keys_say_which_tensors_of_a_dict_are_labels():
    fours = subject().scan.data
    step = LabelMapTransform(rl.RemapLabels({4: 3}), include=["scan", "seg"], label_keys=["seg"])

    out = step({"scan": fours, "seg": fours})

    assert out["scan"].max() == 4
    assert out["seg"].max() == 3


@rl.register_transform
@dataclass(frozen=True, eq=False, repr=False)
class Relabel(rl.LabelTransform):
    regions: dict
    dropped: tuple = ()

    def extend(self, plan):
        return plan.remap(self.regions | dict.fromkeys(self.dropped, 0), "keep", plan.dtype)


@pytest.mark.parametrize("data_format", ["json", "yaml"])
def test_a_saved_transform_loads_only_while_it_is_registered(tmp_path, monkeypatch, data_format):
    step = MaskOnly([Relabel({4: 3}, dropped=(7,)), rl.AssertLabelRange(4)])
    A.save(A.Compose([step]), tmp_path / "saved", data_format)

    (loaded,) = A.load(tmp_path / "saved", data_format)

    assert loaded.chain == step.chain
    assert loaded(mask=np.uint8([[4, 7]]))["mask"].tolist() == [[3, 0]]

    monkeypatch.setattr(serial, "_registered", {})
    with pytest.raises(ValueError, match="register_transform"):
        A.load(tmp_path / "saved", data_format)


@pytest.mark.parametrize("name", ["RemapLabels", "Relabel"])
def test_a_name_is_registered_once(name):
    namesake = type(name, (Relabel,), {"__module__": "elsewhere"})

    with pytest.raises(ValueError, match="is taken"):
        rl.register_transform(namesake)


def test_only_a_transform_can_be_registered():
    with pytest.raises(TypeError, match="subclass of LabelTransform"):
        rl.register_transform(abs)


def test_the_version_is_the_distributions():
    assert rl.__version__ == importlib.metadata.version("remaplabels")
