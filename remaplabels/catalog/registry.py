"""Finding a table by the name that people type."""

from __future__ import annotations

import functools
import json
import warnings
from pathlib import Path

from remaplabels.catalog.legend import Legend, slug, suggest
from remaplabels.errors import ConventionError

DATA = Path(__file__).parent / "data"
ENTRY_POINTS = "remaplabels.conventions"

_registered: dict[str, Legend] = {}


def name_key(name: str) -> str:
    """What all spellings of a convention's name have in common."""
    return slug(name).replace("_", "")


def _names(legend: Legend) -> set[str]:
    return {name_key(name) for name in (legend.name, *legend.aliases)}


@functools.cache
def _built_in_files() -> dict[str, Path]:
    """The file for each name and alias. Parsing all their labels would take longer than a first label does."""
    files = {}
    for path in sorted(DATA.glob("*.json")):
        heading = path.read_bytes().partition(b'"labels":')[0]
        document = json.loads(heading + b'"labels": []}')
        for name in document["name"], *document.get("aliases", ()):
            files[name_key(name)] = path
    return files


@functools.cache
def _built_in_legend(path: Path) -> Legend:
    return Legend.from_dict(json.loads(path.read_bytes()))


@functools.cache
def _built_in() -> tuple[Legend, ...]:
    return tuple(map(_built_in_legend, dict.fromkeys(_built_in_files().values())))


@functools.cache
def _load_plug_ins() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            found = entry.load()
            for legend in [found] if isinstance(found, Legend) else found:
                register_convention(legend)
        except Exception as error:  # another package's fault must not take the registry down
            warnings.warn(f"the conventions of {entry.value!r} did not load: {error!r}", stacklevel=2)


def all_legends() -> list[Legend]:
    _load_plug_ins()
    return [*_built_in(), *_registered.values()]


def list_conventions() -> list[str]:
    """The names of all conventions: built in, registered, and from other packages."""
    return sorted(legend.name for legend in all_legends())


def register_convention(convention: Legend) -> None:
    """Let ``get_convention`` find a convention by its name. A name that is taken keeps its meaning."""
    if not isinstance(convention, Legend):
        raise TypeError(f"expected a Convention, not {convention!r}: make one with Convention.from_file(path)")
    for other in (*_built_in(), *_registered.values()):
        if _names(other) & _names(convention) and other != convention:
            raise ConventionError(f"the name {convention.name!r} is taken by {other.name}: choose another")
    _registered[convention.name] = convention


def _named(name: str) -> Legend | None:
    if path := _built_in_files().get(name_key(name)):
        return _built_in_legend(path)
    if name_key(name.partition(":")[0]) not in _built_in_files():  # other packages are imported only when needed
        _load_plug_ins()
    return next((legend for legend in _registered.values() if name_key(name) in _names(legend)), None)


def find_legend(name: str) -> Legend:
    """Look up ``name`` or ``name:order``."""
    base, _, order = name.partition(":")
    if legend := _named(name):
        return legend
    if legend := _named(base):
        return legend.with_class_order(order)
    known = all_legends()
    key = name_key(base)
    editions = [x for x in known if key and (key == x.family or name_key(x.name).startswith(key))]
    if len(editions) > 1:
        rows = "".join(f"\n  {legend.short_name}: {legend.title}" for legend in editions)
        raise ConventionError(f"{base!r} has several editions, whose values differ in meaning. Name one:{rows}")
    names = [text for legend in editions or known for text in (legend.name, *legend.aliases)]
    raise ConventionError(f"no convention is named {base!r}. {suggest(base, names)} 'remaplabels list' shows all.")
