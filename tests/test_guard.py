"""Each fault first as torch reports it, and then as we do."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from monai.data import MetaTensor
from monai.losses import DiceCELoss, DiceLoss
from monai.networks.nets import UNet

import remaplabels as rl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def target(*values, shape=(8, 6, 7), dtype=torch.int64):
    """Zeros, but for the start of sample 5."""
    labels = torch.zeros(shape, dtype=dtype)
    labels[5].view(-1)[: len(values)] = torch.tensor(values)
    return labels


def logits(classes):
    return torch.zeros(8, classes, 6, 7)


ONE = (8, 1, 6, 7)
FAULTS = {
    "BraTS": (
        F.cross_entropy,
        logits(4),
        target(1, 2, 4),
        r"(?s)label 4 is outside 0\.\.3 \(1 pixel, first at \(5, 0, 2\)\) in sample 5 .*brats2021",
    ),
    "Dice": (DiceLoss(to_onehot_y=True), logits(4), target(4, shape=ONE), r"label 4 is outside 0\.\.3 .* in sample 5"),
    "DiceCE": (
        DiceCELoss(to_onehot_y=True),
        logits(4),
        MetaTensor(target(4, shape=ONE, dtype=torch.float32)),
        "label 4",
    ),
    "three channels": (
        F.cross_entropy,
        logits(2),
        target(255, shape=(8, 6, 7, 3)),
        r"(?s)\[8, 6, 7, 3\].*your masks have three channels",
    ),
    "255": (torch.nn.CrossEntropyLoss(), logits(2), target(255), "(?s)label 255 .*binary255"),
    "beside ignore": (
        torch.nn.NLLLoss(ignore_index=255),
        logits(2),
        target(255, -1),
        "label -1 .* not ignore_index=255",
    ),
    "one channel": (F.cross_entropy, logits(2), target(1, shape=ONE), r"squeeze\(1\)"),
    "int32": (F.cross_entropy, logits(2), target(1, dtype=torch.int32), "CastLabelDtype"),
    "uint8": (F.cross_entropy, logits(2), target(1, dtype=torch.uint8), "CastLabelDtype"),
    "BCE": (F.binary_cross_entropy, logits(1), target(255, shape=ONE, dtype=torch.float32), "(?s)255 .*binary255"),
    "BCE of logits": (F.binary_cross_entropy, logits(1) - 3, torch.zeros(ONE), "with_logits"),
    "one_hot": (lambda _, y: F.one_hot(y, num_classes=3), logits(1), target(1, 255), "ignore"),
    "wrapped ignore": (
        F.cross_entropy,
        logits(3),
        target(1, 156),
        "156 is the ignore value -100 after a cast to uint8",
    ),
    "no ignore here": (lambda _, y: F.one_hot(y, num_classes=4), logits(1), target(1, 255), "cannot ignore them"),
    "embedding": (
        lambda x, y: F.embedding(y, x),
        torch.zeros(60, 2),
        target(73, shape=(8, 1)),
        "(?s)index 73 .* 60 rows.*74 rows",
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize(("loss", "first", "labels", "sentence"), FAULTS.values(), ids=FAULTS)
def test_the_guard_explains_before_the_kernel_runs(loss, first, labels, sentence):
    with pytest.raises((RuntimeError, IndexError, ValueError)) as raw:
        loss(first, labels)  # on the CPU, as on CUDA it would end the process's use of it
    assert not isinstance(raw.value, rl.LabelError)
    with pytest.raises(rl.LabelError, match=sentence), rl.guard():
        loss(first.to(DEVICE), labels.to(DEVICE))
    assert torch.ones(2, device=DEVICE).sum().item() == 2


def test_the_guard_catches_a_loss_that_would_just_be_wrong():
    labels = target(255, shape=ONE, dtype=torch.float32)
    assert F.binary_cross_entropy_with_logits(logits(1) + 9, labels * 9) < 0
    with pytest.raises(rl.LabelRangeError, match="binary255"), rl.guard():
        F.binary_cross_entropy_with_logits(logits(1), labels)


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.cross_entropy(logits(2), target(1, 255), ignore_index=255),
        lambda: F.cross_entropy(logits(2), target(1, -100), None, None, -100, None, "none"),
        lambda: F.cross_entropy(input=logits(2), target=logits(2) + 0.5, label_smoothing=0.1),
        lambda: F.cross_entropy(torch.ones(3), torch.tensor(2)),
        lambda: F.nll_loss(torch.ones(2, 3), torch.tensor([2, 255], dtype=torch.uint8), ignore_index=255),
        lambda: F.cross_entropy(torch.ones(0, 3), torch.ones(0, dtype=torch.int64), reduction="sum"),
        lambda: F.binary_cross_entropy_with_logits(logits(1), logits(1) + 0.3),
        lambda: F.one_hot(torch.tensor([0, 4])),
        lambda: torch.zeros(2, 3).scatter(dim=-1, index=torch.tensor([[2]]), value=1),
        lambda: torch.vmap(F.cross_entropy)(torch.ones(2, 4, 3), torch.ones(2, 4, dtype=torch.int64)),
    ],
)
def test_the_guard_passes_what_torch_accepts(call):
    with rl.guard():
        guarded = call()
    assert torch.equal(guarded, call())


def test_a_batch_that_is_all_ignored_is_named():
    for reduction, outcome in ("mean", "the loss is NaN"), ("sum", "nothing is learnt"):
        with pytest.warns(UserWarning, match=f"every pixel .* ignored .* {outcome}"), rl.guard():
            F.cross_entropy(logits(3), target() + 255, ignore_index=255, reduction=reduction)


@pytest.mark.skipif(not hasattr(F, "linear_cross_entropy"), reason="needs a newer torch")
def test_linear_cross_entropy():
    features, loss = torch.rand(4, 8), torch.nn.LinearCrossEntropyLoss(8, 3, ignore_index=255)
    with rl.guard():
        guarded = loss(features, torch.tensor([0, 1, 2, 255]))
        with pytest.raises(rl.LabelRangeError, match=r"label 5 is outside 0\.\.2 .* sample 3"):
            loss(features, torch.tensor([0, 1, 2, 5]))
        with pytest.raises(rl.LabelRangeError, match=r"label 3 is outside 0\.\.2 .* sample 5"):
            F.linear_cross_entropy(torch.rand(8, 2), torch.rand(3, 6, 7, 2), target(3))
    assert torch.equal(guarded, loss(features, torch.tensor([0, 1, 2, 255])))


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.func.grad(lambda x: F.cross_entropy(x, target(7)))(logits(3)),
        lambda: torch.func.grad(F.cross_entropy)(logits(3), target(7)),
        lambda: torch.vmap(torch.func.grad(lambda x, y: F.cross_entropy(x[None], y[None])))(logits(3), target(7)),
        lambda: F.one_hot(target(7), torch.tensor(3)),
        lambda: F.cross_entropy(logits(3).movedim(1, -1).reshape(-1, 3), target(7).view(-1)),
        lambda: F.binary_cross_entropy_with_logits(logits(1).view(-1), target(7).float().view(-1)),
    ],
)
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
def test_binary_cross_entropy_may_be_masked_by_its_weight_or_afterwards():
    labels, scores = target(1, 255, shape=ONE, dtype=torch.float32), logits(1).requires_grad_()
    with rl.guard():
        F.binary_cross_entropy_with_logits(scores, labels, weight=(labels != 255).float())
        losses = F.binary_cross_entropy_with_logits(scores, labels, reduction="none")
        losses *= labels != 255
        losses.mean().backward()
        assert scores.grad.any()
        with pytest.raises(rl.LabelRangeError, match=r"label 255 .* sample 5"):
            F.binary_cross_entropy_with_logits(scores, labels, reduction="none").mean().backward()
        with pytest.raises(rl.LabelRangeError, match=r"label 255 .* sample 5"):
            F.binary_cross_entropy_with_logits(scores, labels, weight=torch.ones(1))
        with pytest.warns(UserWarning, match="label 255"):
            F.binary_cross_entropy_with_logits(logits(1), labels, reduction="none")
        with pytest.warns(UserWarning, match="binary255"):
            F.binary_cross_entropy_with_logits(scores, labels.clamp(max=1) * 255, reduction="none")


def test_the_guard_changes_no_gradient():
    def gradients():
        torch.manual_seed(0)
        model = UNet(2, 1, 3, (4, 8), (2,), dropout=0.2)
        DiceCELoss(to_onehot_y=True, softmax=True)(
            model(torch.rand(2, 1, 8, 8)), torch.randint(3, (2, 1, 8, 8))
        ).backward()
        return torch.cat([p.grad.flatten() for p in model.parameters()])

    with rl.guard():
        guarded = gradients()
    assert torch.equal(guarded, gradients()) and guarded.any()


@pytest.mark.gpu
@pytest.mark.skipif(DEVICE == "cpu", reason="needs CUDA")
def test_a_chain_on_cuda_synchronises_once_if_it_can_fail_and_else_never():
    label = torch.full((8, 64, 64), 4, dtype=torch.uint8, device="cuda")
    for chain, expected in (rl.RemapLabels({4: 3}), 0), (rl.get_convention("brats2021").to_train(), 1):
        chain(label)
        torch.cuda.set_sync_debug_mode("warn")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            out = chain(label)
        torch.cuda.set_sync_debug_mode("default")
        assert sum("synchroniz" in str(warning.message) for warning in caught) == expected
        assert out.is_cuda and bool((out == 3).all())
