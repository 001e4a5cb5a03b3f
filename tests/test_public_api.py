"""Every public name has typed parameters, and a docstring that explains each and shows an example."""

import importlib
import inspect
import re

import pytest

import remaplabels as rl

ADAPTERS = ["remaplabels.monai", "remaplabels.albumentations", "remaplabels.torchio", "remaplabels.torch"]
INTERNAL = ":meta private:"  # which keeps a member out of the API reference


def public_objects():
    """Each function and class by its name."""
    objects = {name: getattr(rl, name) for name in rl.__all__ if not name.startswith("_")}
    for module in map(importlib.import_module, ADAPTERS):
        for name in module.__all__:
            objects[name] = getattr(module, name)
    return objects


def public_methods(owner):
    """Each method that a class of ours defines for users, by its full name."""
    methods = {}
    for name, member in inspect.getmembers(owner, inspect.isroutine):
        is_ours = getattr(member, "__module__", None) and member.__module__.startswith("remaplabels")
        is_function = inspect.isfunction(member) or inspect.ismethod(member)
        if name.startswith("_") or not is_ours or not is_function:
            continue
        if INTERNAL not in (inspect.getdoc(member) or ""):
            methods[member.__qualname__] = member
    return methods


def public_callables():
    callables = public_objects()
    for owner in filter(inspect.isclass, public_objects().values()):
        callables.update(public_methods(owner))
    return callables


def parameters_of(function):
    if inspect.isclass(function) and issubclass(function, Exception):
        return []
    return [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"]


CALLABLES = public_callables()


@pytest.mark.parametrize("name", CALLABLES)
def test_its_docstring_has_an_example(name):
    assert ">>> " in inspect.getdoc(CALLABLES[name])


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_is_named_typed_and_explained(name):
    text = inspect.getdoc(CALLABLES[name])
    for parameter in parameters_of(CALLABLES[name]):
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation not in (parameter.empty, "Any"), parameter.name
        assert re.search(rf"^ +\*?{parameter.name}: ", text, re.MULTILINE), parameter.name


@pytest.mark.parametrize("name", [name for name in CALLABLES if not inspect.isclass(CALLABLES[name])])
def test_its_result_is_explained(name):
    function = CALLABLES[name]
    gives_nothing = inspect.signature(function).return_annotation == "None"
    assert gives_nothing or "Returns:" in inspect.getdoc(function)
