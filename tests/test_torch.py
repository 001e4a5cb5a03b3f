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


def test_on_keys_names_a_missing_key():
    with pytest.raises(KeyError, match="no 'msk', only 'mask'"):
        rl.OnKeys("msk", BRATS.to_train())({"mask": MASKS})


def test_on_keys_can_allow_a_missing_key():
    assert rl.OnKeys("mask", BRATS.to_train(), allow_missing_keys=True)({"id": 4}) == {"id": 4}


def test_on_keys_says_how_to_read_a_path():
    with pytest.raises(TypeError, match="read_labels"):
        rl.OnKeys("mask", BRATS.to_train())({"mask": "a.png"})


def test_on_keys_names_the_key_of_a_bad_label():
    with pytest.raises(rl.LabelRangeError, match=r"in sample\['second'\]"):
        rl.OnKeys(["first", "second"], rl.AssertLabelRange(4))({"first": 1, "second": MASKS})


def test_a_bare_chain_given_a_dict_names_on_keys():
    with pytest.raises(TypeError, match="OnKeys"):
        BRATS.to_train()({"mask": MASKS})


def pickled_step_by_edition():
    return pickle.loads(pickle.dumps(rl.OnKeys("mask", EDITIONS, by="edition")))


def test_a_field_picks_the_chain_for_each_row_of_a_hugging_face_batch():
    fours = Image.new("L", (2, 1), 4)
    data = datasets.Dataset.from_dict({"mask": [fours, fours], "edition": ["old", "swapped"]})

    batch = data.with_transform(pickled_step_by_edition())[:]

    assert [mask.tolist() for mask in batch["mask"]] == [[[3, 3]], [[1, 1]]]


def test_a_stacked_batch_that_needs_two_chains_is_refused():
    with pytest.raises(rl.ConventionError, match="differs within this batch"):
        pickled_step_by_edition()({"mask": MASKS[:2], "edition": ["old", "swapped"]})


def test_several_chains_need_a_field_to_pick_by():
    with pytest.raises(TypeError, match="needs by="):
        rl.OnKeys("mask", EDITIONS)


def regions_module():
    return LabelModule(rl.OnKeys("mask", BRATS.to_regions("float32")))


def test_a_module_follows_kornia_and_keeps_no_state():
    module = regions_module()
    flip = K.AugmentationSequential(K.RandomHorizontalFlip(p=1), data_keys=None)

    out = torch.nn.Sequential(flip, module)({"image": torch.rand(3, 3, 8, 8), "mask": MASKS})

    assert out["mask"].shape == (3, 3, 8, 8)
    assert out["mask"][0, :, 0, 0].tolist() == [1, 1, 1]
    assert not module.state_dict()


def test_a_module_is_refused_inside_kornia():
    module = regions_module()
    for inside in module, K.ImageSequential(module):
        with pytest.raises(TypeError, match="Put LabelModule after it"):
            K.AugmentationSequential(inside, data_keys=["image", "mask"])


@pytest.mark.parametrize("size", [1, 3, 4])
def test_the_size_of_a_batch_never_changes_its_axes(size):
    colors = torch.full((size, 3, 8, 8), 255, dtype=torch.uint8)
    binary = LabelModule(rl.get_convention("binary255").to_train())

    assert binary(colors).shape == (size, 8, 8)
    assert binary(colors[:, :1]).shape == (size, 8, 8)
    assert binary(colors[:, 0]).shape == (size, 8, 8)
    assert LabelModule(BRATS.from_regions(threshold=0.5))(colors.float()).shape == (size, 8, 8)


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_a_compiled_step_has_the_same_loss_and_errors(backend):
    chain = BRATS.to_train()

    def loss(logits, masks):
        return torch.nn.functional.cross_entropy(logits, chain(masks)[:, 0])

    torch.compiler.reset()
    compiled = torch.compile(loss, backend=backend, fullgraph=True)
    logits = torch.randn(3, 4, 8, 8, requires_grad=True)
    bad_masks = torch.tensor([1, 2, 4, 5], dtype=torch.uint8).repeat(3, 1, 8, 2)

    torch.testing.assert_close(compiled(logits, MASKS), loss(logits, MASKS))
    with pytest.raises(rl.UnknownLabelError, match="label 5 is not declared"):
        compiled(logits, bad_masks)


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_a_compiled_check_runs_though_its_result_is_unused(backend):
    check = rl.AssertLabelRange(3)

    def only_checks(masks):
        check(masks)
        return masks + 1

    torch.compiler.reset()
    with pytest.raises(rl.LabelRangeError, match="label 4"):
        torch.compile(only_checks, backend=backend, fullgraph=True)(MASKS)


def test_a_compiled_function_follows_its_chain_and_its_shapes():
    torch.compiler.reset()
    run = torch.compile(lambda step, mask: step(mask), backend="aot_eager", fullgraph=True)
    regions = copy.deepcopy(BRATS.to_regions())

    for step in rl.RemapLabels({4: 3}), rl.RemapLabels({4: -1}), regions:
        torch.testing.assert_close(run(step, MASKS), step(MASKS))
    for length in range(70, 90):  # more shapes than torch would compile one by one
        assert run(regions, torch.zeros(length, 99)).shape == (3, length, 99)
    assert run(rl.OnKeys("mask", regions), {"mask": MASKS})["mask"].shape == (3, *MASKS.shape)


@pytest.mark.parametrize("wrap", [tv_tensors.Mask, torch.Tensor.numpy])
def test_other_containers_leave_the_graph(wrap):
    torch.compiler.reset()
    chain = BRATS.to_train()
    label = wrap(MASKS)

    out = torch.compile(lambda mask: chain(mask), backend="eager")(label)

    assert type(out) is type(label)
    assert np.unique(out).tolist() == [0, 1, 2, 3]
