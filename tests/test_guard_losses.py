"""Every loss module of MONAI and smp: a right target changes nothing under the guard, and a wrong one is named."""

import functools
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import textwrap
import threading
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import monai.losses as ml
import pytest
import segmentation_models_pytorch.losses as sl
import torch
import torch.nn.functional as F
from monai.data import MetaTensor

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:single channel prediction")

SAMPLES, HEIGHT, WIDTH = 5, 6, 7
# These losses compare images, embeddings, boxes or deformations.
TAKE_NO_LABEL = {
    "BarlowTwinsLoss",
    "BendingEnergyLoss",
    "BoxGIoULoss",
    "ContrastiveLoss",
    "DiffusionLoss",
    "GlobalMutualInformationLoss",
    "JukeboxLoss",
    "LocalNormalizedCrossCorrelationLoss",
    "PatchAdversarialLoss",
    "PerceptualLoss",
    "SSIMLoss",
    "SURELoss",
}


def loss_classes(package):
    """Every loss that the package defines, so that one which a new release adds is tested too."""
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
    """A copy of the target, with this value in the last two pixels of sample 3."""
    if isinstance(value, float):
        target = target.float()
    target = target.clone()
    target[3].view(-1)[-2:] = value
    return target


class Outcome(NamedTuple):
    loss: torch.Tensor
    gradient: torch.Tensor


@dataclass(frozen=True, kw_only=True)
class Case:
    """A loss, and one form of target that is right for it."""

    name: str
    make_loss: Callable  # takes any further options of the loss as keywords
    channels: int  # of the prediction
    target: torch.Tensor
    of_indices: bool  # whether the target holds class indices, and not channels
    options: Collection[str] = ()  # the parameters of the loss's constructor

    def run(self, target, **options):
        prediction = predictions(self.channels)
        loss = self.make_loss(**options)(prediction, target)
        (gradient,) = torch.autograd.grad(loss.sum(), prediction)
        return Outcome(loss.detach(), gradient)


def name_of(loss_class):
    if loss_class.__module__.startswith("monai"):
        return f"monai {loss_class.__name__}"
    return f"smp {loss_class.__name__}"


def case_of(loss_class, form, channels, target, **settings):
    """``form`` is "indices", "channels" or "binary", and ``settings`` go to the loss's constructor."""
    return Case(
        name=f"{name_of(loss_class)} {form}",
        make_loss=functools.partial(loss_class, **settings),
        channels=channels,
        target=target,
        of_indices=form == "indices",
        options=tuple(inspect.signature(loss_class).parameters),
    )


def with_nothing_masked(loss):
    mask = torch.ones(SAMPLES, 1, HEIGHT, WIDTH)
    return lambda prediction, target: loss(prediction, target, mask)


def multi_scale_loss():
    loss = ml.MultiScaleLoss(ml.DiceLoss(), scales=[0, 0.5, 1])
    return lambda prediction, target: loss(y_pred=prediction, y_true=target)


def deep_supervision_loss():
    loss = ml.DeepSupervisionLoss(ml.DiceCELoss(to_onehot_y=True))
    return lambda prediction, target: loss([prediction, prediction[..., ::2, ::2]], target)


# These losses need more settings or arguments than the others.
SPECIAL_CASES = {
    ml.MaskedLoss: Case(
        name="monai MaskedLoss",
        make_loss=lambda: with_nothing_masked(ml.MaskedLoss(ml.DiceLoss(to_onehot_y=True))),
        channels=3,
        target=indices(3)[:, None],
        of_indices=True,
        options=["ignore_index"],
    ),
    ml.MaskedDiceLoss: Case(
        name="monai MaskedDiceLoss",
        make_loss=lambda: with_nothing_masked(ml.MaskedDiceLoss(to_onehot_y=True)),
        channels=3,
        target=indices(3)[:, None],
        of_indices=True,
    ),
    ml.MultiScaleLoss: Case(
        name="monai MultiScaleLoss", make_loss=multi_scale_loss, channels=3, target=one_hot(3), of_indices=False
    ),
    ml.DeepSupervisionLoss: Case(
        name="monai DeepSupervisionLoss",
        make_loss=deep_supervision_loss,
        channels=3,
        target=indices(3)[:, None].float(),
        of_indices=True,
    ),
    ml.GeneralizedWassersteinDiceLoss: case_of(
        ml.GeneralizedWassersteinDiceLoss, "indices", 3, indices(3), dist_matrix=1 - torch.eye(3)
    ),
    ml.NACLLoss: case_of(ml.NACLLoss, "indices", 3, indices(3), classes=3, dim=2),
    sl.SoftCrossEntropyLoss: case_of(sl.SoftCrossEntropyLoss, "indices", 3, indices(3), smooth_factor=0.1),
}


def cases_of(loss_class):
    """A case for each form of target that the loss takes."""
    if loss_class in SPECIAL_CASES:
        return [SPECIAL_CASES[loss_class]]
    options = inspect.signature(loss_class).parameters
    if "mode" in options:
        return [
            case_of(loss_class, "indices", 3, indices(3), mode="multiclass"),
            case_of(loss_class, "channels", 3, one_hot(3), mode="multilabel"),
            case_of(loss_class, "binary", 1, binary(), mode="binary"),
        ]
    if "to_onehot_y" not in options:
        return [case_of(loss_class, "binary", 1, binary())]

    classes = 3
    if "Asymmetric" in loss_class.__name__:
        classes = 2
    cases = [
        case_of(loss_class, "indices", classes, indices(classes)[:, None].float(), to_onehot_y=True),
        case_of(loss_class, "channels", classes, one_hot(classes)),
    ]
    if "sigmoid" in options:
        cases.append(case_of(loss_class, "binary", 1, binary(), sigmoid=True))
    elif loss_class in (ml.FocalLoss, ml.AsymmetricUnifiedFocalLoss):
        cases.append(case_of(loss_class, "binary", 1, binary()))
    return cases


def all_cases():
    cases = []
    for loss_class in loss_classes(ml) + loss_classes(sl):
        cases += cases_of(loss_class)
    return cases


CASES = all_cases()


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def assert_unchanged(run):
    with rl.guard():
        guarded = run()
    torch.testing.assert_close(guarded, run(), rtol=0, atol=0)


@each(CASES)
def test_a_right_target_gives_the_same_loss_and_gradient(case):
    assert_unchanged(lambda: case.run(case.target))
    assert case.run(case.target).gradient.any()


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
    messages = [str(warning.message) for warning in seen if "value 0.5" in str(warning.message)]

    measures_overlap = re.search(r"Dice|Jaccard| Tversky|Lovasz", case.name)
    if measures_overlap:
        assert len(messages) == 1
        assert "sample 3" in messages[0]
        assert ("soft_label=True" in messages[0]) == ("soft_label" in case.options)
    else:
        assert messages == []


# DeepSupervisionLoss resizes the target, and the masked losses multiply it, before any check can see it.
CASES_WITH_A_CHECKED_SHAPE = [case for case in CASES if not re.search("DeepSupervision|Masked", case.name)]


@each(CASES_WITH_A_CHECKED_SHAPE)
def test_a_target_of_another_size_is_named(case):
    with pytest.raises(rl.LabelShapeError, match="Resize"), rl.guard():
        case.run(case.target[..., :5])


@each(CASES_WITH_A_CHECKED_SHAPE)
def test_a_transposed_target_is_named(case):
    with pytest.raises(rl.LabelShapeError, match="transposed"), rl.guard():
        case.run(case.target.transpose(-1, -2))


@each([case for case in CASES if "MaskedLoss" not in case.name])
def test_ignore_index_is_advised_just_where_it_works(case):
    with pytest.raises(rl.LabelRangeError) as caught, rl.guard():
        case.run(spoilt(case.target, 255))

    if "pass ignore_index=255 to the loss" in str(caught.value):
        assert_ignore_index_works(case)
    else:
        assert "cannot ignore them" in str(caught.value)
        assert "ignore_index" not in case.options or case.name.endswith("channels")


def assert_ignore_index_works(case):
    padded = spoilt(case.target, 255)
    assert_unchanged(lambda: case.run(padded, ignore_index=255))
    gradient = case.run(padded, ignore_index=255).gradient
    assert not gradient[3, -1, -1, -2:].any()
    with pytest.raises(rl.LabelRangeError, match=r"label 7 .* not ignore_index=255"), rl.guard():
        case.run(spoilt(case.target, 7), ignore_index=255)
    with pytest.warns(UserWarning, match="every pixel of the batch is ignored"), rl.guard():
        case.make_loss(ignore_index=255)(predictions(case.channels), torch.full_like(padded, 255))


@pytest.mark.parametrize(
    ("loss", "channels", "target", "advice"),
    [
        pytest.param(ml.DiceLoss(), 5, indices(5)[:, None], "to_onehot_y=True", id="monai, indices for channels"),
        pytest.param(
            ml.DiceCELoss(to_onehot_y=True), 2, one_hot(2), "to_onehot_y=False", id="monai, one-hot for indices"
        ),
        pytest.param(ml.DiceLoss(to_onehot_y=True), 3, indices(3), r"unsqueeze\(1\)", id="monai, no channel axis"),
        pytest.param(ml.DiceLoss(sigmoid=True), 1, binary() * 255, "binary255", id="monai, black and white"),
        pytest.param(
            ml.DiceLoss(sigmoid=True),
            1,
            indices(3)[:, None],
            r"OneHotLabels\(3\)",
            id="monai, classes in a binary mask",
        ),
        pytest.param(
            ml.DiceLoss(to_onehot_y=True, ignore_index=255),
            3,
            spoilt(indices(3), -1)[:, None],
            r"\{-1: 255\}",
            id="monai, another ignore value",
        ),
        pytest.param(ml.AUCMLoss(), 1, binary() / 255, "divided by 255", id="monai, divided by 255"),
        pytest.param(sl.DiceLoss("binary"), 2, indices(2), 'mode="multiclass"', id="smp, indices for channels"),
        pytest.param(sl.DiceLoss("multiclass"), 2, one_hot(2), "argmax", id="smp, one-hot for indices"),
        pytest.param(
            sl.DiceLoss("multilabel"), 3, one_hot(3).movedim(1, -1), r"movedim\(-1, 1\)", id="smp, channels last"
        ),
        pytest.param(
            sl.DiceLoss("multiclass"), 3, indices(3)[:, None].float(), "CastLabelDtype", id="smp, float indices"
        ),
        pytest.param(sl.FocalLoss("multiclass"), 3, indices(3)[:, None], r"squeeze\(1\)", id="smp, a channel axis"),
        pytest.param(sl.SoftBCEWithLogitsLoss(), 1, binary().long(), "float32", id="smp, an integer mask"),
    ],
)
def test_the_advice_suits_the_loss(loss, channels, target, advice):
    with pytest.raises(rl.LabelError, match=advice), rl.guard():
        loss(predictions(channels), target)


class DiceOfBlackAndWhite(ml.DiceLoss):
    def forward(self, input, target):
        return super().forward(input, target / 255)


def test_the_soft_targets_of_a_label_space_pass_in_silence():
    space = rl.LabelSpace(["btcv", "lits"])
    logits = predictions(space.num_classes)
    soft = space.soft_targets(torch.full((SAMPLES, HEIGHT, WIDTH), space.unknown_id), logits)
    assert_unchanged(lambda: ml.DiceCELoss(softmax=True)(logits, soft))


def test_padding_that_a_mask_hides_passes_in_silence():
    padded = spoilt(indices(3), 255)[:, None]
    assert_unchanged(lambda: ml.MaskedDiceLoss(to_onehot_y=True)(predictions(3), padded, mask=padded != 255))


def test_padding_that_both_parts_of_dice_ce_ignore_passes_in_silence():
    loss = ml.DiceCELoss(to_onehot_y=True)
    loss.dice.ignore_index = 255
    loss.cross_entropy.ignore_index = 255
    assert_unchanged(lambda: loss(predictions(3), spoilt(indices(3), 255)[:, None]))


@pytest.mark.parametrize(
    ("loss", "prediction", "target"),
    [
        pytest.param(ml.DiceLoss(soft_label=True), predictions(1), binary() * 0.9, id="soft labels"),
        pytest.param(
            ml.DiceLoss(to_onehot_y=True), predictions(3), indices(3)[:, None] * 1.00002, id="rounding errors"
        ),
        pytest.param(ml.DiceLoss(to_onehot_y=True), predictions(1), binary().bool(), id="booleans"),
        pytest.param(
            ml.DiceLoss(other_act=lambda x: x.softmax(1)[:, 1:]),
            predictions(2),
            binary(),
            id="an activation that drops a channel",
        ),
        pytest.param(DiceOfBlackAndWhite(), predictions(1), binary() * 255, id="a subclass that scales the target"),
        pytest.param(sl.DiceLoss("binary"), predictions(1), indices(2).to(torch.uint8), id="no channel axis"),
        pytest.param(sl.DiceLoss("multiclass"), predictions(3), indices(3).flatten(1), id="flat samples"),
        pytest.param(
            sl.SoftBCEWithLogitsLoss(ignore_index=255, smooth_factor=0.1),
            predictions(1),
            spoilt(binary(), 255),
            id="smoothed padding",
        ),
        pytest.param(
            sl.SoftCrossEntropyLoss(smooth_factor=0.1, dim=-1),
            predictions(3).movedim(1, -1),
            indices(3),
            id="channels last",
        ),
        pytest.param(ml.SSIMLoss(2, win_size=3), predictions(1), binary() * 255, id="a loss of images"),
    ],
)
def test_a_correct_loss_that_looks_wrong_passes_in_silence(loss, prediction, target):
    assert_unchanged(lambda: loss(prediction, target))


def test_a_loss_is_warned_of_fractions_once_and_at_the_callers_line():
    loss = sl.DiceLoss("binary")
    with pytest.warns(UserWarning, match="divided by 255") as seen, rl.guard():
        for _ in range(3):
            loss(predictions(1), binary() / 255)
    assert [warning.filename for warning in seen] == [__file__]


def test_a_one_hot_batch_that_is_all_ignored_is_named():
    with pytest.warns(UserWarning, match="every pixel"), rl.guard():
        ml.DiceLoss(ignore_index=255)(predictions(3), one_hot(3) * 0)


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda target: ml.DiceLoss(sigmoid=True)(target=target, input=predictions(1)), id="keywords"),
        pytest.param(lambda target: sl.DiceLoss("binary").forward(predictions(1), y_true=target), id="forward"),
    ],
)
def test_the_file_is_named_however_the_loss_is_called(call):
    target = MetaTensor(spoilt(binary(), 2), meta={"filename_or_obj": ["a.nii", "b.nii", "c.nii", "d.nii", "e.nii"]})
    with pytest.raises(rl.LabelRangeError, match=r"sample 3 of the batch, d\.nii"), rl.guard():
        call(target)


def dice_of_a_wrong_target():
    """Without the guard, this gives a loss and no error."""
    return ml.DiceLoss()(predictions(1), binary() * 255)


def test_the_guard_leaves_nothing_behind():
    forward = ml.DiceLoss.forward
    with rl.guard(), pytest.raises(rl.LabelError), rl.guard():
        dice_of_a_wrong_target()
    assert ml.DiceLoss.forward is forward
    dice_of_a_wrong_target()


def test_a_guard_still_checks_after_inner_guards_have_ended_in_errors():
    with rl.guard():
        with pytest.raises(rl.LabelError), rl.guard():
            dice_of_a_wrong_target()
        with pytest.raises(ValueError, match="class_weight"), rl.guard():
            ml.FocalLoss(weight=[1, 2])(predictions(1), binary())  # The loss itself raises this error.
        with pytest.raises(rl.LabelError):
            dice_of_a_wrong_target()


def test_the_guard_leaves_other_threads_alone():
    losses = []
    thread = threading.Thread(target=lambda: losses.append(dice_of_a_wrong_target()))
    with rl.guard():
        thread.start()
        thread.join()
        with pytest.raises(rl.LabelError):
            dice_of_a_wrong_target()
    assert len(losses) == 1


def test_a_compiled_loss_runs_under_the_guard():
    loss = torch.compile(sl.SoftBCEWithLogitsLoss(ignore_index=255), backend="eager", fullgraph=True)
    assert_unchanged(lambda: loss(predictions(1), spoilt(binary(), 255)))
    with pytest.raises(rl.LabelRangeError), rl.guard(), torch.compiler.set_stance("force_eager"):
        loss(predictions(1), spoilt(binary(), 7))


@pytest.mark.filterwarnings("ignore:.*is deprecated")
def test_a_loss_can_be_scripted_under_the_guard():
    assert_unchanged(lambda: torch.jit.script(ml.TverskyLoss(sigmoid=True))(predictions(1), binary()))


def test_a_package_that_is_imported_under_the_guard_is_seen():
    code = textwrap.dedent("""
        import sys, torch, remaplabels as rl
        with rl.guard():
            assert "monai" not in sys.modules
            assert "segmentation_models_pytorch" not in sys.modules
            from segmentation_models_pytorch.losses import DiceLoss
            DiceLoss("binary")(torch.zeros(2, 1, 4), torch.full((2, 1, 4), 7))
    """)
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "label 7 is outside" in process.stderr
