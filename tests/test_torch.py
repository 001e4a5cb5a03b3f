"""OnKeys, LabelModule and torch.compile."""

import copy
import pickle

import datasets
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import remaplabels as rl
from remaplabels.torch import LabelModule

BRATS = rl.get_convention("brats2021")
EDITIONS = {"old": BRATS.to_train(), "swapped": rl.RemapLabels({4: 1})}
MASKS = torch.tensor([0, 1, 2, 4], dtype=torch.uint8).repeat(3, 1, 8, 2)


def test_on_keys_names_what_is_missing_or_wrong():
    with pytest.raises(KeyError, match="no 'msk', only 'mask'"):
        rl.OnKeys("msk", BRATS.to_train())({"mask": MASKS})
    assert rl.OnKeys("mask", BRATS.to_train(), allow_missing_keys=True)({"id": 4}) == {"id": 4}
    with pytest.raises(TypeError, match="read_labels"):
        rl.OnKeys("mask", BRATS.to_train())({"mask": "a.png"})
    with pytest.raises(rl.LabelRangeError, match=r"in sample\['second'\]"):
        rl.OnKeys(["first", "second"], rl.AssertLabelRange(4))({"first": 1, "second": MASKS})
    with pytest.raises(TypeError, match="OnKeys"):
        BRATS.to_train()({"mask": MASKS})


def test_a_field_picks_the_chain_for_each_row_of_a_hugging_face_batch():
    step = pickle.loads(pickle.dumps(rl.OnKeys("mask", EDITIONS, by="edition")))
    data = datasets.Dataset.from_dict({"mask": [Image.new("L", (2, 1), 4)] * 2, "edition": list(EDITIONS)})
    assert [mask.tolist() for mask in data.with_transform(step)[:]["mask"]] == [[[3, 3]], [[1, 1]]]
    with pytest.raises(rl.ConventionError, match="differs within this batch"):
        step({"mask": MASKS[:2], "edition": list(EDITIONS)})
    with pytest.raises(TypeError, match="needs by="):
        rl.OnKeys("mask", EDITIONS)


def test_a_module_follows_kornia_and_is_refused_inside_it():
    module = LabelModule(rl.OnKeys("mask", BRATS.to_regions("float32")))
    flip = K.AugmentationSequential(K.RandomHorizontalFlip(p=1), data_keys=None)
    out = torch.nn.Sequential(flip, module)({"image": torch.rand(3, 3, 8, 8), "mask": MASKS})
    assert out["mask"].shape == (3, 3, 8, 8) and out["mask"][0, :, 0, 0].tolist() == [1, 1, 1]
    assert not module.state_dict()
    for inside in module, K.ImageSequential(module):
        with pytest.raises(TypeError, match="Put LabelModule after it"):
            K.AugmentationSequential(inside, data_keys=["image", "mask"])


@pytest.mark.parametrize("size", [1, 3, 4])
def test_the_size_of_a_batch_never_changes_its_axes(size):
    colors = torch.full((size, 3, 8, 8), 255, dtype=torch.uint8)
    binary = LabelModule(rl.get_convention("binary255").to_train())
    assert binary(colors).shape == binary(colors[:, :1]).shape == binary(colors[:, 0]).shape == (size, 8, 8)
    assert LabelModule(BRATS.from_regions(threshold=0.5))(colors.float()).shape == (size, 8, 8)


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_a_compiled_step_has_the_same_loss_and_errors(backend):
    chain, check = BRATS.to_train(), rl.AssertLabelRange(3)

    def loss(logits, masks):
        return torch.nn.functional.cross_entropy(logits, chain(masks)[:, 0])

    def only_checks(masks):
        check(masks)
        return masks + 1

    torch.compiler.reset()
    logits = torch.randn(3, 4, 8, 8, requires_grad=True)
    compiled = torch.compile(loss, backend=backend, fullgraph=True)
    torch.testing.assert_close(compiled(logits, MASKS), loss(logits, MASKS))
    with pytest.raises(rl.UnknownLabelError, match="label 5 is not declared"):
        compiled(logits, MASKS + 1 + (MASKS == 2))
    with pytest.raises(rl.LabelRangeError, match="label 4"):
        torch.compile(only_checks, backend=backend, fullgraph=True)(MASKS)


def test_a_compiled_function_follows_its_chain_and_its_shapes():
    torch.compiler.reset()
    run = torch.compile(lambda step, mask: step(mask), backend="aot_eager", fullgraph=True)
    for step in rl.RemapLabels({4: 3}), rl.RemapLabels({4: -1}), copy.deepcopy(BRATS.to_regions()):
        torch.testing.assert_close(run(step, MASKS), step(MASKS))
    for length in range(70, 90):  # more shapes than torch would compile one by one
        assert run(step, torch.zeros(length, 99)).shape == (3, length, 99)
    keyed = rl.OnKeys("mask", step)
    assert run(keyed, {"mask": MASKS})["mask"].shape == (3, *MASKS.shape)


@pytest.mark.parametrize("wrap", [tv_tensors.Mask, torch.Tensor.numpy])
def test_other_containers_leave_the_graph(wrap):
    torch.compiler.reset()
    chain, label = BRATS.to_train(), wrap(MASKS)
    out = torch.compile(lambda mask: chain(mask), backend="eager")(label)
    assert type(out) is type(label) and np.unique(out).tolist() == [0, 1, 2, 3]
