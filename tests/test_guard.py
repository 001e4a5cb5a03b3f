"""The guard on torch's own functions: each fault first as torch reports it, and then as we do."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F
from monai.data import MetaTensor
from monai.losses import DiceCELoss, DiceLoss
from monai.networks.nets import UNet

import remaplabels as rl

DEVICE = torch.device("cpu")
if torch.cuda.is_available():
    DEVICE = torch.device("cuda")

ONE_CHANNEL = (8, 1, 6, 7)


def target(*values, shape=(8, 6, 7), dtype=torch.int64):
    """A batch of zeros, in which sample 5 starts with these values."""
    labels = torch.zeros(shape, dtype=dtype)
    labels[5].view(-1)[: len(values)] = torch.tensor(values)
    return labels


def binary_target(*values):
    """The same, as a binary loss takes it."""
    return target(*values, shape=ONE_CHANNEL, dtype=torch.float32)


def logits(classes):
    return torch.zeros(8, classes, 6, 7)


class Fault(NamedTuple):
    """A call that torch refuses, and a pattern for what the guard says of it."""

    loss: Callable
    prediction: torch.Tensor
    target: torch.Tensor
    message: str


FAULTS = {
    "BraTS": Fault(
        loss=F.cross_entropy,
        prediction=logits(4),
        target=target(1, 2, 4),
        message=r"(?s)label 4 is outside 0\.\.3 \(1 pixel, first at \(5, 0, 2\)\) in sample 5 .*brats2021",
    ),
    "Dice": Fault(
        loss=DiceLoss(to_onehot_y=True),
        prediction=logits(4),
        target=target(4, shape=ONE_CHANNEL),
        message=r"label 4 is outside 0\.\.3 .* in sample 5",
    ),
    "DiceCE": Fault(
        loss=DiceCELoss(to_onehot_y=True),
        prediction=logits(4),
        target=MetaTensor(target(4, shape=ONE_CHANNEL, dtype=torch.float32)),
        message="label 4",
    ),
    "three channels": Fault(
        loss=F.cross_entropy,
        prediction=logits(2),
        target=target(255, shape=(8, 6, 7, 3)),
        message=r"(?s)\[8, 6, 7, 3\].*your masks have three channels",
    ),
    "255": Fault(
        loss=torch.nn.CrossEntropyLoss(), prediction=logits(2), target=target(255), message="(?s)label 255 .*binary255"
    ),
    "beside ignore": Fault(
        loss=torch.nn.NLLLoss(ignore_index=255),
        prediction=logits(2),
        target=target(255, -1),
        message="label -1 .* not ignore_index=255",
    ),
    "one channel": Fault(
        loss=F.cross_entropy, prediction=logits(2), target=target(1, shape=ONE_CHANNEL), message=r"squeeze\(1\)"
    ),
    "int32": Fault(
        loss=F.cross_entropy, prediction=logits(2), target=target(1, dtype=torch.int32), message="CastLabelDtype"
    ),
    "uint8": Fault(
        loss=F.cross_entropy, prediction=logits(2), target=target(1, dtype=torch.uint8), message="CastLabelDtype"
    ),
    "BCE": Fault(
        loss=F.binary_cross_entropy, prediction=logits(1), target=binary_target(255), message="(?s)255 .*binary255"
    ),
    "BCE of logits": Fault(
        loss=F.binary_cross_entropy, prediction=logits(1) - 3, target=torch.zeros(ONE_CHANNEL), message="with_logits"
    ),
    "one_hot": Fault(
        loss=lambda _, labels: F.one_hot(labels, num_classes=3),
        prediction=logits(1),
        target=target(1, 255),
        message="ignore",
    ),
    "wrapped ignore": Fault(
        loss=F.cross_entropy,
        prediction=logits(3),
        target=target(1, 156),
        message="156 is the ignore value -100 after a cast to uint8",
    ),
    "no ignore here": Fault(
        loss=lambda _, labels: F.one_hot(labels, num_classes=4),
        prediction=logits(1),
        target=target(1, 255),
        message="cannot ignore them",
    ),
    "embedding": Fault(
        loss=lambda table, indices: F.embedding(indices, table),
        prediction=torch.zeros(60, 2),
        target=target(73, shape=(8, 1)),
        message="(?s)index 73 .* 60 rows.*74 rows",
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_guard_explains_before_the_kernel_runs(fault):
    # The unguarded call stays on the CPU, because an assert on CUDA would make the device unusable.
    with pytest.raises((RuntimeError, IndexError, ValueError)) as unguarded:
        fault.loss(fault.prediction, fault.target)
    assert not isinstance(unguarded.value, rl.LabelError)

    with pytest.raises(rl.LabelError, match=fault.message), rl.guard():
        fault.loss(fault.prediction.to(DEVICE), fault.target.to(DEVICE))

    assert torch.ones(2, device=DEVICE).sum().item() == 2  # The device still works.


def test_the_guard_catches_a_loss_that_would_just_be_wrong():
    labels = binary_target(255)
    assert F.binary_cross_entropy_with_logits(logits(1) + 9, labels * 9) < 0
    with pytest.raises(rl.LabelRangeError, match="binary255"), rl.guard():
        F.binary_cross_entropy_with_logits(logits(1), labels)


ACCEPTED_CALLS = {
    "ignore_index": lambda: F.cross_entropy(logits(2), target(1, 255), ignore_index=255),
    "positional options": lambda: F.cross_entropy(logits(2), target(1, -100), None, None, -100, None, "none"),
    "probabilities": lambda: F.cross_entropy(input=logits(2), target=logits(2) + 0.5, label_smoothing=0.1),
    "no batch axis": lambda: F.cross_entropy(torch.ones(3), torch.tensor(2)),
    "uint8 rows": lambda: F.nll_loss(torch.ones(2, 3), torch.tensor([2, 255], dtype=torch.uint8), ignore_index=255),
    "an empty batch": lambda: F.cross_entropy(torch.ones(0, 3), torch.ones(0, dtype=torch.int64), reduction="sum"),
    "a soft binary target": lambda: F.binary_cross_entropy_with_logits(logits(1), logits(1) + 0.3),
    "one_hot without num_classes": lambda: F.one_hot(torch.tensor([0, 4])),
    "scatter by keywords": lambda: torch.zeros(2, 3).scatter(dim=-1, index=torch.tensor([[2]]), value=1),
    "vmap": lambda: torch.vmap(F.cross_entropy)(torch.ones(2, 4, 3), torch.ones(2, 4, dtype=torch.int64)),
}


@pytest.mark.parametrize("call", ACCEPTED_CALLS.values(), ids=ACCEPTED_CALLS)
def test_the_guard_passes_what_torch_accepts(call):
    with rl.guard():
        guarded = call()
    assert torch.equal(guarded, call())


@pytest.mark.parametrize(("reduction", "outcome"), [("mean", "the loss is NaN"), ("sum", "nothing is learnt")])
def test_a_batch_that_is_all_ignored_is_named(reduction, outcome):
    with pytest.warns(UserWarning, match=f"every pixel .* ignored .* {outcome}"), rl.guard():
        F.cross_entropy(logits(3), target() + 255, ignore_index=255, reduction=reduction)


needs_linear_cross_entropy = pytest.mark.skipif(not hasattr(F, "linear_cross_entropy"), reason="needs a newer torch")


@needs_linear_cross_entropy
def test_linear_cross_entropy_gives_the_same_loss():
    loss = torch.nn.LinearCrossEntropyLoss(8, 3, ignore_index=255)
    features = torch.rand(4, 8)
    labels = torch.tensor([0, 1, 2, 255])
    with rl.guard():
        guarded = loss(features, labels)
    assert torch.equal(guarded, loss(features, labels))


@needs_linear_cross_entropy
def test_linear_cross_entropy_names_a_wrong_label():
    loss = torch.nn.LinearCrossEntropyLoss(8, 3, ignore_index=255)
    with pytest.raises(rl.LabelRangeError, match=r"label 5 is outside 0\.\.2 .* sample 3"), rl.guard():
        loss(torch.rand(4, 8), torch.tensor([0, 1, 2, 5]))


@needs_linear_cross_entropy
def test_linear_cross_entropy_names_a_wrong_label_in_a_mask():
    with pytest.raises(rl.LabelRangeError, match=r"label 3 is outside 0\.\.2 .* sample 5"), rl.guard():
        F.linear_cross_entropy(torch.rand(8, 2), torch.rand(3, 6, 7, 2), target(3))


def loss_of_one_sample(scores, labels):
    return F.cross_entropy(scores[None], labels[None])


INDIRECT_CALLS = {
    "grad, with the target outside": lambda: torch.func.grad(lambda x: F.cross_entropy(x, target(7)))(logits(3)),
    "grad": lambda: torch.func.grad(F.cross_entropy)(logits(3), target(7)),
    "vmap of grad": lambda: torch.vmap(torch.func.grad(loss_of_one_sample))(logits(3), target(7)),
    "num_classes as a tensor": lambda: F.one_hot(target(7), torch.tensor(3)),
    "flat indices": lambda: F.cross_entropy(logits(3).movedim(1, -1).reshape(-1, 3), target(7).view(-1)),
    "a flat mask": lambda: F.binary_cross_entropy_with_logits(logits(1).view(-1), target(7).float().view(-1)),
}


@pytest.mark.parametrize("call", INDIRECT_CALLS.values(), ids=INDIRECT_CALLS)
def test_the_sample_is_found_under_torch_func_and_after_flattening(call):
    with pytest.raises(rl.LabelRangeError, match=r"label 7 .* in sample 5 of"), rl.guard():
        call()


def test_a_row_of_one_mask_is_not_called_a_sample():
    with pytest.raises(rl.LabelRangeError) as caught, rl.guard():
        F.one_hot(target(7)[5], 3)
    assert "sample" not in str(caught.value)


def test_white_may_be_padding_where_there_are_more_than_two_classes():
    with pytest.raises(rl.LabelRangeError, match=r"padding.*OneHotLabels\(3, ignore_index=255"), rl.guard():
        F.one_hot(target(255), 3)


@pytest.mark.filterwarnings("error")
def test_a_binary_target_may_be_masked_by_its_weight():
    labels = binary_target(1, 255)
    with rl.guard():
        F.binary_cross_entropy_with_logits(logits(1).requires_grad_(), labels, weight=(labels != 255).float())


@pytest.mark.filterwarnings("error")
def test_a_weight_that_does_not_mask_a_wrong_label_is_an_error():
    with pytest.raises(rl.LabelRangeError, match=r"label 255 .* sample 5"), rl.guard():
        F.binary_cross_entropy_with_logits(logits(1).requires_grad_(), binary_target(1, 255), weight=torch.ones(1))


@pytest.mark.filterwarnings("error")
def test_an_unreduced_loss_may_be_masked_afterwards():
    labels = binary_target(1, 255)
    scores = logits(1).requires_grad_()
    with rl.guard():
        losses = F.binary_cross_entropy_with_logits(scores, labels, reduction="none")
        losses *= labels != 255
        losses.mean().backward()
    assert scores.grad.any()


@pytest.mark.filterwarnings("error")
def test_an_unreduced_loss_that_is_never_masked_fails_in_backward():
    with rl.guard():
        losses = F.binary_cross_entropy_with_logits(logits(1).requires_grad_(), binary_target(1, 255), reduction="none")
        with pytest.raises(rl.LabelRangeError, match=r"label 255 .* sample 5"):
            losses.mean().backward()


@pytest.mark.filterwarnings("error")
def test_an_unreduced_loss_warns_if_there_is_no_gradient_to_tell():
    with pytest.warns(UserWarning, match="label 255"), rl.guard():
        F.binary_cross_entropy_with_logits(logits(1), binary_target(1, 255), reduction="none")


@pytest.mark.filterwarnings("error")
def test_an_unreduced_loss_warns_at_once_of_a_black_and_white_mask():
    with pytest.warns(UserWarning, match="binary255"), rl.guard():
        F.binary_cross_entropy_with_logits(logits(1).requires_grad_(), binary_target(255, 255), reduction="none")


def test_the_guard_changes_no_gradient():
    def gradients():
        torch.manual_seed(0)
        model = UNet(spatial_dims=2, in_channels=1, out_channels=3, channels=(4, 8), strides=(2,), dropout=0.2)
        loss = DiceCELoss(to_onehot_y=True, softmax=True)
        loss(model(torch.rand(2, 1, 8, 8)), torch.randint(3, (2, 1, 8, 8))).backward()
        return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])

    with rl.guard():
        guarded = gradients()
    assert torch.equal(guarded, gradients())
    assert guarded.any()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize(
    ("chain", "synchronisations"),
    [
        pytest.param(rl.RemapLabels({4: 3}), 0, id="cannot fail"),
        pytest.param(rl.get_convention("brats2021").to_train(), 1, id="can fail"),
    ],
)
def test_a_chain_on_cuda_synchronises_once_if_it_can_fail_and_else_never(chain, synchronisations):
    label = torch.full((8, 64, 64), 4, dtype=torch.uint8, device="cuda")
    chain(label)  # The first call compiles the kernel.

    torch.cuda.set_sync_debug_mode("warn")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        out = chain(label)
    torch.cuda.set_sync_debug_mode("default")

    assert sum("synchroniz" in str(warning.message) for warning in caught) == synchronisations
    assert out.is_cuda
    assert (out == 3).all()
