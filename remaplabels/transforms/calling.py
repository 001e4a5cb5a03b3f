"""The two ways to call a transform or a chain, and the type that each gives back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np

from remaplabels import samples
from remaplabels.containers import AnyLabel, is_compiling
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.transforms import host_frames
from remaplabels.transforms.running import run_fused

if TYPE_CHECKING:
    import torch
    from typing_extensions import TypeVarTuple, Unpack

    from remaplabels.transforms.label_types import (
        BecomesArray,
        LabelInput,
        LabelResult,
        Number,
        SameArrayKind,
        SameContainer,
        SameSample,
        Sample,
        TensorLike,
    )

    First = TypeVar("First")
    Second = TypeVar("Second")
    Rest = TypeVarTuple("Rest")


class LabelCallable:
    """What a transform and a chain share: they take a lone label, or a torchvision sample with a Mask in it."""

    _fused: Fused | None = None  # all of its steps, unless one is a plain function

    @overload
    def __call__(self, label: SameArrayKind, /) -> SameArrayKind: ...
    @overload
    def __call__(self, label: SameContainer, /) -> SameContainer: ...
    @overload
    def __call__(self, label: TensorLike, /) -> torch.Tensor: ...
    @overload
    def __call__(self, label: Number, /) -> Any: ...  # an int, a float or an array, as the steps decide
    @overload
    def __call__(self, label: BecomesArray, /) -> Array: ...
    @overload
    def __call__(self, label: SameSample, /) -> SameSample: ...
    @overload
    def __call__(self, first: First, second: Second, /, *rest: Unpack[Rest]) -> tuple[First, Second, Unpack[Rest]]: ...
    @overload
    def __call__(self, /, **named_fields: object) -> dict[str, Any]: ...

    def __call__(
        self, label: LabelInput | Sample | Any = None, /, *other_fields: object, **named_fields: object
    ) -> LabelResult | Sample:
        """Transform a label, or each torchvision ``Mask`` in a sample. The input is never changed.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> remap = rl.RemapLabels({4: 3})
        >>> remap(np.array([0, 4], np.uint8))
        array([0, 3], dtype=uint8)

        Only torchvision marks which field of a sample is the label. For a plain dict, use ``OnKeys``.

        >>> remap({"image": np.zeros(2), "mask": np.array([0, 4])})
        Traceback (most recent call last):
        TypeError: nothing in this dict is marked as a label. Use your host's form: ...

        Args:
            label: A NumPy or masked array, a tensor, a Dask array, a ``DataArray``, a PIL image, a ``LabelFile``, a
                nested list or a number. It may also be a dict, list or tuple that holds a ``tv_tensors.Mask``.
            *other_fields: The rest of a sample that is passed as several arguments, as torchvision does in
                ``transform(image, mask)``.
            **named_fields: A sample that is passed as keywords, in place of the other arguments, as in
                ``transform(image=image, mask=mask)``.

        Returns:
            The label in the container that it came in, with a tensor on its own device. A PIL image, a ``LabelFile``
            or a list gives a NumPy array. Of the subclasses of a tensor, ``MetaTensor`` and ``Mask`` are kept. A
            sample gives a copy of the same kind, several arguments give a tuple, and keywords give a dict.

        Raises:
            LabelError: If a step rejects the label. The message gives the value, its count and its first position.
            TypeError: If it is given a path, or a sample in which nothing is a ``Mask``.
        """
        if named_fields:
            sample: object = named_fields
        elif other_fields:
            sample = (label, *other_fields)
        else:
            if type(label) is np.ndarray and not is_compiling():
                fused = self._fused
                if fused is not None:  # The commonest call goes straight to the engine.
                    if fused.reads_shape and label.ndim > 2:
                        return fused.run(label, host_frames.host_channels(), None)
                    return fused.run(label, None, None)
            if samples.is_label(label):
                lone: AnyLabel = label  # a type checker cannot follow is_label
                channels = None
                if not is_compiling():  # torch.compile cannot trace a look at the caller's frame
                    channels = host_frames.host_channels()
                result: LabelResult = self.apply(lone, channels=channels)
                return result
            sample = label
        return samples.map_masks(self.apply, sample)

    @overload
    def apply(self, label: SameArrayKind, *, channels: Channels = None, name: str | None = None) -> SameArrayKind: ...
    @overload
    def apply(self, label: SameContainer, *, channels: Channels = None, name: str | None = None) -> SameContainer: ...
    @overload
    def apply(self, label: TensorLike, *, channels: Channels = None, name: str | None = None) -> torch.Tensor: ...
    @overload
    def apply(self, label: Number, *, channels: Channels = None, name: str | None = None) -> Any: ...
    @overload
    def apply(self, label: BecomesArray, *, channels: Channels = None, name: str | None = None) -> Array: ...

    def apply(
        self,
        label: LabelInput,
        *,
        channels: Literal["first", "bands", "last", "batch", "none"] | None = None,
        name: str | None = None,
    ) -> LabelResult:
        """Transform one label, saying where it keeps its channels and what an error should call it.

        The adapters use this. Call it yourself in an adapter of your own, or where a shape would be misread:

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> three_masks = np.zeros((3, 8, 8), np.uint8)
        >>> rl.SqueezeLabelChannel()(three_masks).shape  # taken for red, green and blue
        (8, 8)
        >>> rl.SqueezeLabelChannel().apply(three_masks, channels="batch").shape
        (3, 8, 8)
        >>> rl.AssertLabelRange(2).apply(np.array([0, 7]), name="case_12.png")
        Traceback (most recent call last):
        remaplabels.errors.LabelRangeError: label 7 is outside 0..1 (1 element, first at (1,)) in case_12.png ...

        Args:
            label: One label, in any container that a call takes. A sample is not taken.
            channels: Where the label keeps its channels. With ``"first"`` that axis stays, as MONAI needs, and with
                ``"bands"`` it is first and may go, as in a raster. With ``"last"`` any channels are last. With
                ``"batch"`` the first of three or more axes is the batch, and ``"none"`` says that there are no
                channels. By default the shape decides.
            name: What an error calls the label. By default it is the file that the label says it was read from.

        Returns:
            The label in the same container as a call would give.

        Raises:
            LabelError: If a step rejects the label.
        """
        if self._fused is None:
            return self._apply_unfused(label, channels, name)
        return run_fused(self._fused, label, channels, name)

    def _apply_unfused(self, label: AnyLabel, channels: Channels, name: str | None) -> AnyLabel:
        """Do the work of ``apply`` where ``_fused`` is None."""
        raise NotImplementedError

    if not TYPE_CHECKING:  # A type checker that saw this method would accept any misspelt attribute.

        def __getattr__(self, name: str) -> object:
            if name == "available_keys":  # the first thing that albumentations asks of a step
                raise TypeError("in albumentations, wrap this step: remaplabels.albumentations.MaskOnly(transform)")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
