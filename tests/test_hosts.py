"""albumentations, torchvision, TorchIO, Raster Vision, Hugging Face and a plain DataLoader."""

import importlib.metadata
import json
from dataclasses import dataclass

import albumentations as A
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
        assert (out["mask"].dtype, out["mask"].unique().tolist(), out["image"].max()) == (torch.int64, [0, 1], 255)
        assert torch.nn.CrossEntropyLoss()(torch.zeros(1, 2, *mask.shape[:2]), out["mask"][None]).isfinite()


def test_a_fortran_ordered_mask_goes_on_through_opencv():
    pipeline = A.Compose([MaskOnly(BINARY.to_train("uint8")), A.HorizontalFlip(p=1), ToTensorV2()])
    np.testing.assert_array_equal(pipeline(image=IMAGE, mask=np.asfortranarray(MASK))["mask"], INDICES[:, ::-1])


def test_every_albumentations_target():
    pipeline = A.Compose([MaskOnly(BINARY.to_train("uint8"))], additional_targets={"second": "mask", "other": "image"})
    out = pipeline(image=IMAGE, mask=MASK, second=MASK, other=MASK, masks=[MASK] * 3)
    np.testing.assert_array_equal([out["mask"], out["second"], *out["masks"]], [INDICES] * 5)
    np.testing.assert_array_equal([out["image"], out["other"]], [IMAGE, MASK])
    np.testing.assert_array_equal(pipeline(image=IMAGE, masks=MASK[None])["masks"], INDICES[None])
    volume = np.stack([MASK] * 2)
    out = pipeline(volume=volume, mask3d=volume)
    np.testing.assert_array_equal(out["mask3d"], [INDICES] * 2)
    np.testing.assert_array_equal(out["volume"], volume)
    np.testing.assert_array_equal(pipeline(volumes=volume[None], masks3d=volume[None])["masks3d"], [[INDICES] * 2])
    tiny, colors = (
        np.full((2, 4, 5, 3), 255, np.uint8),
        A.Compose([MaskOnly(rl.RGBToClassIndex(["#000000", "#ffffff"]))]),
    )
    assert colors(volume=tiny, mask3d=tiny)["mask3d"].tolist() == np.ones((2, 4, 5)).tolist()  # its 4 is no RGBA
    assert MaskOnly(BINARY.to_train())(image=IMAGE).keys() == {"image"}


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_save_load_and_replay(tmp_path, format):
    steps = [MaskOnly([BINARY.to_train("uint8"), rl.RemapLabels({1: 7})]), A.HorizontalFlip(p=1)]
    A.save(A.Compose(steps), tmp_path / "saved", format)
    np.testing.assert_array_equal(
        A.load(tmp_path / "saved", format)(image=IMAGE, mask=MASK)["mask"], INDICES[:, ::-1] * 7
    )
    replay = A.ReplayCompose(steps)(image=IMAGE, mask=MASK)["replay"]
    np.testing.assert_array_equal(A.ReplayCompose.replay(replay, image=IMAGE, mask=MASK)["mask"], INDICES[:, ::-1] * 7)


def test_regions_keep_their_order_in_yaml(tmp_path):
    A.save(A.Compose([MaskOnly(rl.get_convention("brats2021").to_regions())]), tmp_path / "saved", "yaml")
    assert A.load(tmp_path / "saved", "yaml")(image=IMAGE, mask=INDICES * 2)["mask"].any((1, 2)).tolist() == [0, 1, 0]


def test_a_pipeline_saved_in_format_1_loads():
    saved = {
        "format": 1,
        "steps": [{"type": "RemapLabels", "tolerance": 0.001, "mapping": {"4": 3}, "unmapped": "keep"}],
    }
    step = A.from_dict(
        {"transform": {"__class_fullname__": "remaplabels.albumentations.MaskOnly", "p": 1.0, "transform": saved}}
    )
    assert step(mask=np.array([[4]]))["mask"] == 3


def test_a_bare_transform_names_the_adapter_that_it_needs():
    chain = BINARY.to_train()
    with pytest.raises(TypeError, match="MaskOnly"):
        A.Compose([chain])
    with pytest.raises(TypeError, match="MaskOnly"):
        chain(image=IMAGE, mask=MASK)
    with pytest.raises(TypeError, match="LabelMapTransform"):
        tio.Compose([chain])(subject())
    for sample in (IMAGE, MASK), [tv_tensors.Image(IMAGE)]:
        with pytest.raises(TypeError, match=r"tv_tensors\.Mask"):
            v2.Compose([chain])(*sample)


def test_torchvision_changes_each_mask_and_nothing_else():
    image, mask = tv_tensors.Image(MASK[..., 0]), tv_tensors.Mask(MASK[..., 0])
    out, target = v2.Compose([v2.RandomHorizontalFlip(p=1), BINARY.to_train()])(image, {"masks": [mask], "id": 255})
    assert (type(target["masks"][0]), target["id"], int(out.max()), int(mask.max())) == (tv_tensors.Mask, 255, 255, 255)
    np.testing.assert_array_equal(target["masks"][0], INDICES[:, ::-1])


def test_new_labels_are_caught_in_albumentations_and_torchvision():
    pipeline = A.Compose([rl.AssertNoNewLabels(A.Resize(50, 50, mask_interpolation=1))])
    with pytest.raises(rl.UnknownLabelError, match="label 1 was not"):
        pipeline(image=IMAGE, mask=INDICES * 2)
    assert A.Compose([rl.AssertNoNewLabels(A.Resize(50, 50))])(image=IMAGE, mask=INDICES * 2)["mask"].shape == (50, 50)
    with pytest.raises(rl.UnknownLabelError, match="label 1 was not"):
        v2.Compose([rl.AssertNoNewLabels(v2.Resize(50))])(Image.fromarray(IMAGE), Image.fromarray(INDICES * 2))


def subject():
    fours = torch.full((1, 8, 8, 8), 4, dtype=torch.uint8)
    return tio.Subject(
        scan=tio.ScalarImage(tensor=fours), seg=tio.LabelMap(tensor=fours), other=tio.LabelMap(tensor=fours)
    )


def test_torchio_compose_one_of_history_and_queue():
    step = LabelMapTransform([rl.RemapLabels({4: 3}), rl.SqueezeLabelChannel()], exclude=["other"])
    for transform in step, tio.Compose([tio.RandomFlip(), step]), tio.OneOf([step]):
        out = transform(original := subject())
        assert [int(image.data.max()) for image in (out.seg, out["seg"], out.other, out.scan, original.seg)] == [
            3,
            3,
            4,
            4,
            4,
        ]
        assert int(out.get_composed_history()(original).seg.data.max()) == 3
    queue = tio.Queue(tio.SubjectsDataset([subject()] * 2, step), 4, 2, tio.UniformSampler(4), num_workers=1)
    assert next(iter(tio.SubjectsLoader(queue, batch_size=4)))["seg"][tio.DATA].unique().tolist() == [3]
    assert int(step(subject().seg).data.max()) == int(step(subject().seg.data).max()) == 3
    assert LabelMapTransform(rl.get_convention("brats2021").to_regions())(subject()).seg.shape == (3, 8, 8, 8)


def test_raster_vision_yields_indices_from_three_channel_files(tmp_path):
    learner = pytest.importorskip("rastervision.pytorch_learner")
    write_town_folder(tmp_path, 2)
    folders = str(tmp_path / "images"), str(tmp_path / "masks")
    assert learner.SemanticSegmentationImageDataset(*folders)[0][1].shape == (128, 128, 3)
    label = learner.SemanticSegmentationImageDataset(*folders, transform=MaskOnly(BINARY.to_train()))[1][1]
    assert label.dtype == torch.int64
    np.testing.assert_array_equal(label, town(1)[1][..., 0] // 255)


def test_hugging_face_with_transform():
    data = datasets.Dataset.from_dict({"annotation": [Image.fromarray(MASK)]})
    to_train = BINARY.to_train()
    data = data.with_transform(lambda batch: {"labels": [to_train(mask) for mask in batch["annotation"]]})
    np.testing.assert_array_equal(data[0]["labels"], INDICES)


class Mixed(torch.utils.data.Dataset):
    def __init__(self, chain):
        self.chain = chain

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return self.chain([np.uint8([1, 2, 3]), np.int16([300, -1, -100]), np.float32([4, 5, 6])][index].repeat(20))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_mixed_dtypes_collate_in_a_worker_and_errors_come_back_whole(context):
    rl.load_kernels()
    options = {"batch_size": 3, "num_workers": 1, "multiprocessing_context": context}
    batch = next(iter(DataLoader(Mixed(rl.CastLabelDtype()), **options)))
    assert batch[:, ::20].tolist() == [[1, 2, 3], [300, -1, -100], [4, 5, 6]]
    with pytest.raises(rl.LabelDtypeError, match=r"label -100 does not fit uint8.*\(20 elements, first at \(40,\)\)"):
        next(iter(DataLoader(Mixed(rl.CastLabelDtype("uint8")), **options)))


@pytest.mark.parametrize(
    ("options", "error"),
    [({"include": ["sge"]}, KeyError), ({"exclude": ["ohter"]}, KeyError), ({"include": ["seg", "scan"]}, TypeError)],
)
def test_torchio_refuses_keys_that_would_leave_a_label_as_it_is(options, error):
    with pytest.raises(error, match=r"sge|ohter|'scan' is not marked"):
        LabelMapTransform(rl.RemapLabels({4: 3}), **options)(subject())


def test_torchio_needs_a_label_unless_told_that_it_may_be_missing():
    remap, unlabelled = rl.RemapLabels({4: 3}), tio.Subject(scan=subject().scan)
    for given in unlabelled, unlabelled.scan, {"seg": unlabelled.scan.data}:
        with pytest.raises(TypeError, match=r"torchio\.LabelMap"):
            LabelMapTransform(remap)(given)
    assert LabelMapTransform(remap, include=["seg"], allow_missing_keys=True)(unlabelled).scan.data.max() == 4
    sample = dict.fromkeys(["scan", "seg"], unlabelled.scan.data)
    out = LabelMapTransform(remap, include=["scan", "seg"], label_keys=["seg"])(sample)
    assert (out["scan"].max(), out["seg"].max()) == (4, 3)
    with pytest.raises(TypeError, match="LabelMapTransform"):
        remap(subject().seg)


@rl.register_transform
@dataclass(frozen=True, eq=False, repr=False)
class Relabel(rl.LabelTransform):
    regions: dict
    dropped: tuple = ()

    def extend(self, plan):
        return plan.remap(self.regions | dict.fromkeys(self.dropped, 0), "keep", plan.dtype)


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_a_registered_transform_is_saved(tmp_path, monkeypatch, format):
    step = MaskOnly([Relabel({4: 3}, (7,)), rl.AssertLabelRange(4)])
    A.save(A.Compose([step]), tmp_path / "saved", format)
    (loaded,) = A.load(tmp_path / "saved", format)
    assert loaded.chain == step.chain and loaded(mask=np.uint8([[4, 7]]))["mask"].tolist() == [[3, 0]]
    monkeypatch.setattr(serial, "_registered", {})
    with pytest.raises(ValueError, match="register_transform"):
        A.load(tmp_path / "saved", format)


def test_a_name_is_registered_once():
    for name in "RemapLabels", "Relabel":
        with pytest.raises(ValueError, match="is taken"):
            rl.register_transform(type(name, (Relabel,), {"__module__": "elsewhere"}))
    with pytest.raises(TypeError, match="subclass of LabelTransform"):
        rl.register_transform(abs)


def test_released_pipelines_keep_their_results(real):
    folder = real.parent / "released/85bb331"
    if not folder.is_dir():
        pytest.skip("the released files are not beside the real data")
    for name, expected in json.loads((folder / "expected.json").read_text())["pipelines"].items():
        mask = np.array(expected["mask"], np.uint8)
        out = A.load(folder / name, name.rpartition(".")[2])(image=mask, mask=mask)["mask"]
        assert (out.tolist(), out.dtype) == (expected["result"], expected["dtype"]), name


def test_the_version_is_the_distributions():
    assert rl.__version__ == importlib.metadata.version("remaplabels")
