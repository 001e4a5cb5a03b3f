"""Every loss module of MONAI and smp: a right target changes nothing under the guard, and a wrong one is named."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import monai.losses as ml
import pytest
import segmentation_models_pytorch.losses as sl
import torch
import torch.nn.functional as F
from monai.data import MetaTensor

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:single channel prediction")

SAMPLES, HEIGHT, WIDTH = 5, 6, 7
# They compare images, embeddings, boxes or deformations.
TAKE_NO_LABEL = {
    *("BarlowTwinsLoss", "BendingEnergyLoss", "BoxGIoULoss", "ContrastiveLoss", "DiffusionLoss", "JukeboxLoss"),
    *("GlobalMutualInformationLoss", "LocalNormalizedCrossCorrelationLoss", "PatchAdversarialLoss", "PerceptualLoss"),
    *("SSIMLoss", "SURELoss"),
}


def loss_classes(package):
    found = set()
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            is_loss = name.endswith("Loss") and not name.startswith("_") and inspect.isclass(value)
            if is_loss and value.__module__ == module.name and name not in TAKE_NO_LABEL:
                found.add(value)
    return sorted(found, key=lambda loss: loss.__name__)


def predictions(channels):
    generator = torch.Generator().manual_seed(0)
    return torch.rand(SAMPLES, channels, HEIGHT, WIDTH, generator=generator).requires_grad_()


def indices(classes):
    return torch.arange(SAMPLES * HEIGHT * WIDTH).reshape(SAMPLES, HEIGHT, WIDTH) // 4 % classes


def one_hot(classes):
    return F.one_hot(indices(classes)).movedim(-1, 1).float().contiguous()


def binary():
    return indices(2)[:, None].float()


def spoilt(target, value):
    """With that value at the end of sample 3."""
    target = target.clone() if isinstance(value, int) else target.float().clone()
    target[3].view(-1)[-2:] = value
    return target


@dataclass
class Case:
    name: str
    make: Callable  # from more options
    channels: int
    target: torch.Tensor
    of_indices: bool
    options: tuple = ()

    def run(self, target, **options):
        prediction = predictions(self.channels)
        loss = self.make(**options)(prediction, target)
        return loss.detach(), torch.autograd.grad(loss.sum(), prediction)[0]


def cases_of(loss):
    name, options = f"{loss.__module__.partition('.')[0][:5]} {loss.__name__}", inspect.signature(loss).parameters

    def case(form, channels, target, of_indices=False, **given):
        return Case(f"{name} {form}", lambda **more: loss(**given, **more), channels, target, of_indices, (*options,))

    def masked():
        mask = torch.ones(SAMPLES, 1, HEIGHT, WIDTH)
        inner = loss(ml.DiceLoss(to_onehot_y=True)) if loss is ml.MaskedLoss else loss(to_onehot_y=True)
        return lambda prediction, target: inner(prediction, target, mask)

    def multi_scale():
        return lambda prediction, target: loss(ml.DiceLoss(), [0, 0.5, 1])(y_pred=prediction, y_true=target)

    def deep():
        inner = loss(ml.DiceCELoss(to_onehot_y=True))
        return lambda prediction, target: inner([prediction, prediction[..., ::2, ::2]], target)

    if loss in (ml.MaskedLoss, ml.MaskedDiceLoss):
        return [Case(name, masked, 3, indices(3)[:, None], True, ("ignore_index",) if loss is ml.MaskedLoss else ())]
    if loss is ml.MultiScaleLoss:
        return [Case(name, multi_scale, 3, one_hot(3), False)]
    if loss is ml.DeepSupervisionLoss:
        return [Case(name, deep, 3, indices(3)[:, None].float(), True)]
    if loss is ml.GeneralizedWassersteinDiceLoss:
        return [case("indices", 3, indices(3), True, dist_matrix=1 - torch.eye(3))]
    if loss is ml.NACLLoss:
        return [case("indices", 3, indices(3), True, classes=3, dim=2)]
    if loss is sl.SoftCrossEntropyLoss:
        return [case("indices", 3, indices(3), True, smooth_factor=0.1)]
    if "mode" in options:
        return [
            case("indices", 3, indices(3), True, mode="multiclass"),
            case("channels", 3, one_hot(3), mode="multilabel"),
            case("binary", 1, binary(), mode="binary"),
        ]
    if "to_onehot_y" not in options:
        return [case("binary", 1, binary())]
    classes = 2 if "Asymmetric" in name else 3
    cases = [
        case("indices", classes, indices(classes)[:, None].float(), True, to_onehot_y=True),
        case("channels", classes, one_hot(classes)),
    ]
    if "sigmoid" in options:
        cases.append(case("binary", 1, binary(), sigmoid=True))
    elif loss in (ml.FocalLoss, ml.AsymmetricUnifiedFocalLoss):
        cases.append(case("binary", 1, binary()))
    return cases


CASES = [case for loss in loss_classes(ml) + loss_classes(sl) for case in cases_of(loss)]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def assert_unchanged(run):
    with rl.guard():
        guarded = run()
    torch.testing.assert_close(guarded, run(), rtol=0, atol=0)


@each(CASES)
def test_a_right_target_gives_the_same_loss_and_gradient(case):
    assert_unchanged(lambda: case.run(case.target))
    assert case.run(case.target)[1].any()


@each(CASES)
@pytest.mark.parametrize("value", [7, -3, 255, float("nan"), float("inf")])
def test_a_wrong_value_is_named_with_its_sample(case, value):
    with pytest.raises(rl.LabelError, match=rf"^\w+ {value} is .*\(2 pixels, .* in sample 3 of the batch"), rl.guard():
        case.run(spoilt(case.target, value))


@each([case for case in CASES if case.of_indices])
@pytest.mark.parametrize("value", [0.5, 0.9999])
def test_a_fraction_among_indices_is_an_error(case, value):
    with pytest.raises(rl.LabelFractionError, match=f"value {value} .* in sample 3"), rl.guard():
        case.run(spoilt(case.target, value))


@each([case for case in CASES if not case.of_indices and "AUCM" not in case.name])
def test_a_fraction_in_a_channel_stops_nothing_and_is_named_by_dice(case):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        assert_unchanged(lambda: case.run(spoilt(case.target, 0.5)))
    named = [str(warning.message) for warning in seen if "value 0.5" in str(warning.message)]
    assert len(named) == bool(re.search(r"Dice|Jaccard| Tversky|Lovasz", case.name))
    for message in named:
        assert "sample 3" in message
        assert ("soft_label=True" in message) == ("soft_label" in case.options)


# The others resize or multiply the target first.
@each([case for case in CASES if not re.search("DeepSupervision|Masked", case.name)])
def test_a_target_of_another_size_or_transposed_is_named(case):
    for target, advice in (case.target[..., :5], "Resize"), (case.target.transpose(-1, -2), "transposed"):
        with pytest.raises(rl.LabelShapeError, match=advice), rl.guard():
            case.run(target)


@each([case for case in CASES if "MaskedLoss" not in case.name])
def test_ignore_index_is_advised_just_where_it_works(case):
    padded = spoilt(case.target, 255)
    with pytest.raises(rl.LabelRangeError) as caught, rl.guard():
        case.run(padded)
    if "pass ignore_index=255 to the loss" not in str(caught.value):
        assert "cannot ignore them" in str(caught.value)
        assert "ignore_index" not in case.options or case.name.endswith("channels")
        return
    assert_unchanged(lambda: case.run(padded, ignore_index=255))
    assert not case.run(padded, ignore_index=255)[1][3, -1, -1, -2:].any()
    with pytest.raises(rl.LabelRangeError, match=r"label 7 .* not ignore_index=255"), rl.guard():
        case.run(spoilt(case.target, 7), ignore_index=255)
    with pytest.warns(UserWarning, match="every pixel of the batch is ignored"), rl.guard():
        case.make(ignore_index=255)(predictions(case.channels), torch.full_like(padded, 255))


@pytest.mark.parametrize(
    ("loss", "channels", "target", "advice"),
    [
        (ml.DiceLoss(), 5, indices(5)[:, None], "to_onehot_y=True"),
        (ml.DiceCELoss(to_onehot_y=True), 2, one_hot(2), "to_onehot_y=False"),
        (ml.DiceLoss(to_onehot_y=True), 3, indices(3), r"unsqueeze\(1\)"),
        (ml.DiceLoss(sigmoid=True), 1, binary() * 255, "binary255"),
        (ml.DiceLoss(sigmoid=True), 1, indices(3)[:, None], r"OneHotLabels\(3\)"),
        (ml.DiceLoss(to_onehot_y=True, ignore_index=255), 3, spoilt(indices(3), -1)[:, None], r"\{-1: 255\}"),
        (ml.AUCMLoss(), 1, binary() / 255, "divided by 255"),
        (sl.DiceLoss("binary"), 2, indices(2), 'mode="multiclass"'),
        (sl.DiceLoss("multiclass"), 2, one_hot(2), "argmax"),
        (sl.DiceLoss("multilabel"), 3, one_hot(3).movedim(1, -1), r"movedim\(-1, 1\)"),
        (sl.DiceLoss("multiclass"), 3, indices(3)[:, None].float(), "CastLabelDtype"),
        (sl.FocalLoss("multiclass"), 3, indices(3)[:, None], r"squeeze\(1\)"),
        (sl.SoftBCEWithLogitsLoss(), 1, binary().long(), "float32"),
    ],
)
def test_the_advice_suits_the_loss(loss, channels, target, advice):
    with pytest.raises(rl.LabelError, match=advice), rl.guard():
        loss(predictions(channels), target)


class DiceOfBlackAndWhite(ml.DiceLoss):
    def forward(self, input, target):
        return super().forward(input, target / 255)


def test_correct_losses_that_look_wrong_pass_in_silence():
    space = rl.LabelSpace(["btcv", "lits"])
    logits = predictions(space.num_classes)
    soft = space.soft_targets(torch.full((SAMPLES, HEIGHT, WIDTH), space.unknown_id), logits)
    padded = spoilt(indices(3), 255)[:, None]
    patched = ml.DiceCELoss(to_onehot_y=True)
    patched.dice.ignore_index = patched.cross_entropy.ignore_index = 255
    channels_last = sl.SoftCrossEntropyLoss(smooth_factor=0.1, dim=-1)
    for run in (
        lambda: ml.DiceCELoss(softmax=True)(logits, soft),
        lambda: ml.DiceLoss(soft_label=True)(predictions(1), binary() * 0.9),
        lambda: ml.DiceLoss(to_onehot_y=True)(predictions(3), indices(3)[:, None] * 1.00002),
        lambda: ml.DiceLoss(to_onehot_y=True)(predictions(1), binary().bool()),
        lambda: ml.MaskedDiceLoss(to_onehot_y=True)(predictions(3), padded, mask=padded != 255),
        lambda: ml.DiceLoss(other_act=lambda x: x.softmax(1)[:, 1:])(predictions(2), binary()),
        lambda: patched(predictions(3), padded),
        lambda: DiceOfBlackAndWhite()(predictions(1), binary() * 255),
        lambda: sl.DiceLoss("binary")(predictions(1), indices(2).to(torch.uint8)),
        lambda: sl.DiceLoss("multiclass")(predictions(3), indices(3).flatten(1)),
        lambda: sl.SoftBCEWithLogitsLoss(ignore_index=255, smooth_factor=0.1)(predictions(1), spoilt(binary(), 255)),
        lambda: channels_last(predictions(3).movedim(1, -1), indices(3)),
        lambda: ml.SSIMLoss(2, win_size=3)(predictions(1), binary() * 255),
    ):
        assert_unchanged(run)


def test_a_loss_is_warned_of_fractions_once_and_at_the_callers_line():
    loss = sl.DiceLoss("binary")
    with pytest.warns(UserWarning, match="divided by 255") as seen, rl.guard():
        for _ in range(3):
            loss(predictions(1), binary() / 255)
    assert [warning.filename for warning in seen] == [__file__]


def test_a_one_hot_batch_that_is_all_ignored_is_named():
    with pytest.warns(UserWarning, match="every pixel"), rl.guard():
        ml.DiceLoss(ignore_index=255)(predictions(3), one_hot(3) * 0)


def test_keywords_and_forward_are_seen_and_the_file_is_named():
    target = MetaTensor(spoilt(binary(), 2), meta={"filename_or_obj": [f"{case}.nii" for case in "abcde"]})
    for call in (
        lambda: ml.DiceLoss(sigmoid=True)(target=target, input=predictions(1)),
        lambda: sl.DiceLoss("binary").forward(predictions(1), y_true=target),
    ):
        with pytest.raises(rl.LabelRangeError, match=r"sample 3 of the batch, d\.nii"), rl.guard():
            call()


def test_the_guard_leaves_nothing_behind_and_other_threads_alone():
    forward, results = ml.DiceLoss.forward, []

    def wrong():
        results.append(ml.DiceLoss()(predictions(1), binary() * 255))

    with rl.guard():
        with pytest.raises(rl.LabelError), rl.guard():
            wrong()
        with pytest.raises(ValueError, match="class_weight"), rl.guard():
            ml.FocalLoss(weight=[1, 2])(predictions(1), binary())
        thread = threading.Thread(target=wrong)
        thread.start()
        thread.join()
        with pytest.raises(rl.LabelError):
            wrong()
    wrong()
    assert len(results) == 2 and ml.DiceLoss.forward is forward


def test_a_compiled_loss_runs_under_the_guard():
    loss = torch.compile(sl.SoftBCEWithLogitsLoss(ignore_index=255), backend="eager", fullgraph=True)
    assert_unchanged(lambda: loss(predictions(1), spoilt(binary(), 255)))
    with pytest.raises(rl.LabelRangeError), rl.guard(), torch.compiler.set_stance("force_eager"):
        loss(predictions(1), spoilt(binary(), 7))


@pytest.mark.filterwarnings("ignore:.*is deprecated")
def test_a_loss_can_be_scripted_under_the_guard():
    assert_unchanged(lambda: torch.jit.script(ml.TverskyLoss(sigmoid=True))(predictions(1), binary()))


def test_a_package_that_is_imported_under_the_guard_is_seen():
    code = """if True:
        import sys, torch, remaplabels as rl
        with rl.guard():
            assert "monai" not in sys.modules and "segmentation_models_pytorch" not in sys.modules
            from segmentation_models_pytorch.losses import DiceLoss
            DiceLoss("binary")(torch.zeros(2, 1, 4), torch.full((2, 1, 4), 7))
    """
    assert "label 7 is outside" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
