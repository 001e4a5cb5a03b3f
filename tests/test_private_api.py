"""What we assume of other libraries' private API. When one of these fails, mend that function of ``private_api``."""

import ast
import io
from pathlib import Path

import albumentations as A
import dask.array as da
import monai.data
import monai.transforms as mt
import nrrd
import numpy as np
import pytest
import torch
import torchio as tio
from torch.overrides import TorchFunctionMode

import remaplabels as rl
from remaplabels import private_api
from remaplabels.albumentations import MaskOnly
from remaplabels.transforms import host_frames


class Hooked(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        raise AssertionError("the hook ran")


class Watching(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        raise AssertionError("the mode ran")


def test_the_hooks_of_a_subclass_can_be_turned_off():
    tensor = torch.ones(2).as_subclass(Hooked)
    with private_api.without_subclass_hooks():
        assert tensor.sum().item() == 2


def test_a_mode_does_not_see_what_is_unobserved():
    tensor = torch.ones(2)
    with Watching(), private_api.unobserved():
        assert tensor.sum().item() == 2


def wrapper_under(transform, tensor):
    """What ``func_wrapper_of`` says of the argument of a function that ``transform`` wraps."""
    seen = []

    def look(argument):
        wrapper = private_api.func_wrapper_of(argument)
        with private_api.unobserved():
            seen.append((wrapper.purpose, wrapper.mapped_axis, wrapper.inner.tolist()))
        return argument.sum()

    transform(look)(tensor)
    return seen[0]


def test_the_wrappers_of_torch_func_can_be_opened():
    tensor = torch.tensor([[1.0, 2.0]])
    assert private_api.func_wrapper_of(tensor) is None
    assert wrapper_under(torch.func.grad, tensor) == ("grad", None, [[1, 2]])
    assert wrapper_under(lambda function: torch.func.vmap(function, in_dims=1), tensor) == ("vmap", 1, [[1, 2]])
    assert wrapper_under(torch.func.functionalize, tensor) == ("other", None, [[1, 2]])


def test_a_view_knows_its_tensor():
    batch = torch.zeros(2, 3)
    assert private_api.viewed_tensor(batch.view(-1)) is batch
    assert private_api.viewed_tensor(batch) is None


def test_compiling_loads_dynamo():
    torch.compile(torch.neg, backend="eager")
    assert private_api.is_dynamo_loaded()


def test_a_dask_array_tells_the_type_of_its_chunks():
    masked = da.from_array(np.ma.MaskedArray(np.uint8([1, 2]), fill_value=7), asarray=False)
    chunk = private_api.empty_chunk(masked)
    assert isinstance(chunk, np.ma.MaskedArray)
    assert chunk.size == 0
    assert chunk.fill_value == 7


def test_albumentations_lists_additional_targets_with_their_methods():
    step = MaskOnly(rl.RemapLabels({4: 3}))
    A.Compose([step], additional_targets={"second": "mask"})
    assert private_api.method_for_each_key(step)["second"] == step.apply_to_mask


def test_a_persistent_dataset_gives_what_it_stored_and_what_it_would_store(tmp_path):
    path = tmp_path / "label.npy"
    np.save(path, np.uint8([1]))
    item = {"label": str(path)}
    dataset = monai.data.PersistentDataset([item], mt.Lambdad("label", np.load), cache_dir=tmp_path / "cache")
    dataset[0]
    np.save(path, np.uint8([2]))

    assert private_api.cached_sample(dataset, item)["label"].tolist() == [1]
    assert private_api.uncached_sample(dataset, item)["label"].tolist() == [2]


def test_pynrrd_gives_the_dtype_of_a_header():
    header = nrrd.read_header(io.BytesIO(b"NRRD0004\ntype: ushort\nendian: big\nencoding: raw\n\n"))
    assert private_api.nrrd_dtype(header) == np.dtype(">u2")


def test_torchio_gives_a_lone_image_this_key():
    keys = []

    class Look(tio.Transform):
        def apply_transform(self, subject):
            keys.extend(subject.get_images_names())
            return subject

    Look()(torch.zeros(1, 2, 2, 2))
    assert keys == [private_api.TORCHIO_LONE_IMAGE]


class FrameReader:
    """A step that keeps what the frame of its host tells."""

    def __call__(self, sample):
        self.channels = host_frames.host_channels()
        self.overrides = host_frames.lazy_overrides()
        return sample


@pytest.mark.parametrize("compose", [mt.Compose, tio.Compose])
def test_a_host_calls_its_steps_from_the_module_that_we_expect(compose):
    step = FrameReader()
    compose([step])(torch.zeros(1, 2, 2, 2))
    assert step.channels == "first"


def test_monai_keeps_its_overrides_in_the_frame_that_calls_a_step():
    step = FrameReader()
    overrides = {"label": {"mode": "nearest"}}
    mt.Compose([step], lazy=True, overrides=overrides)({"label": torch.zeros(1, 2, 2)})
    assert step.overrides == overrides


def private_names_used_in(tree):
    """The attributes with one leading underscore that some code reads."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__"):
            yield node.attr


def names_defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def test_no_other_module_uses_a_private_name_that_is_not_ours():
    documented_by_python = {"_replace", "_asdict", "_fields", "_make", "_exit", "_getframe"}
    used = set()
    ours = set()
    for path in Path(rl.__file__).parent.rglob("*.py"):
        if path.name != "private_api.py":
            tree = ast.parse(path.read_text("utf-8"))
            used.update(private_names_used_in(tree))
            ours.update(names_defined_in(tree))
    assert used - ours - documented_by_python == set()
