"""Finding a legend by the name that people type: among those built in, registered, or offered by other packages."""

from __future__ import annotations

import functools
import json
import warnings
from pathlib import Path

from remaplabels.catalog.legend import Legend, lookup_key, suggest
from remaplabels.errors import ConventionError

DATA = Path(__file__).parent / "data"
ENTRY_POINTS = "remaplabels.conventions"

_registered: dict[str, Legend] = {}


def list_conventions() -> list[str]:
    """List the conventions that ``get_convention`` can find.

    >>> import remaplabels as rl
    >>> [name for name in rl.list_conventions() if name.startswith("kits")]
    ['kits19', 'kits21', 'kits23']

    Returns:
        The sorted names of those that are built in, registered, or offered by other packages. Aliases are left out.
    """
    return sorted(legend.name for legend in all_legends())


def register_convention(convention: Legend) -> None:
    """Let a convention of your own be found by its name, wherever a built-in one can be.

    >>> import remaplabels as rl
    >>> rl.register_convention(rl.Convention.from_names(["background", "shed"], name="my_yard"))
    >>> rl.get_convention("My-Yard").class_names
    ('background', 'shed')

    This lasts as long as the process. A name that is taken keeps its meaning:

    >>> rl.register_convention(rl.Convention.from_names(["background", "shed"], name="voc"))
    Traceback (most recent call last):
    remaplabels.errors.ConventionError: the name 'voc' is taken by ...: choose another

    Args:
        convention: A ``Convention``. Registering an equal one again does nothing.

    Raises:
        ConventionError: If its name or one of its aliases belongs to a different convention.
        TypeError: If it is no convention, but a name or a path, for example.
    """
    if not isinstance(convention, Legend):
        raise TypeError(f"expected a Convention, not {convention!r}: make one with Convention.from_file(path)")
    for other in (*_built_in(), *_registered.values()):
        shares_a_name = not lookup_keys(other).isdisjoint(lookup_keys(convention))
        if shares_a_name and other != convention:
            raise ConventionError(f"the name {convention.name!r} is taken by {other.name}: choose another")
    _registered[convention.name] = convention


def all_legends() -> list[Legend]:
    _load_plug_ins()
    return [*_built_in(), *_registered.values()]


def find_legend(name: str) -> Legend:
    """Look up a name, which may end in a colon and a class order."""
    legend = _named(name)
    if legend is not None:
        return legend
    base_name, _, class_order = name.partition(":")
    legend = _named(base_name)
    if legend is None:
        raise _not_found(base_name)
    return legend.with_class_order(class_order)


def lookup_keys(legend: Legend) -> set[str]:
    """Give the key of each name that a legend answers to."""
    return {lookup_key(name) for name in (legend.name, *legend.aliases)}


def _named(name: str) -> Legend | None:
    key = lookup_key(name)
    if key in _built_in_files():
        return _built_in_legend(_built_in_files()[key])
    base_name = name.partition(":")[0]
    if lookup_key(base_name) not in _built_in_files():
        _load_plug_ins()  # Other packages are imported only when the name may be theirs.
    for legend in _registered.values():
        if key in lookup_keys(legend):
            return legend
    return None


def _not_found(name: str) -> ConventionError:
    candidates = all_legends()
    editions = [legend for legend in candidates if _is_edition_of(legend, name)]
    if len(editions) > 1:
        rows = "".join(f"\n  {legend.short_name}: {legend.title}" for legend in editions)
        return ConventionError(f"{name!r} has several editions, whose values differ in meaning. Name one:{rows}")
    if editions:
        candidates = editions
    names = []
    for legend in candidates:
        names += [legend.name, *legend.aliases]
    return ConventionError(f"no convention is named {name!r}. {suggest(name, names)} 'remaplabels list' shows all.")


def _is_edition_of(legend: Legend, name: str) -> bool:
    """Tell whether this is the name of the legend's family, or the start of its own name."""
    key = lookup_key(name)
    if not key:
        return False
    return key == legend.family or lookup_key(legend.name).startswith(key)


@functools.cache
def _built_in_files() -> dict[str, Path]:
    """Find the file for the key of each name and alias.

    Only what comes before a file's labels is parsed. Parsing them all would take longer than a first transform does.
    """
    files = {}
    for path in sorted(DATA.glob("*.json")):
        heading = path.read_bytes().partition(b'"labels":')[0]
        document = json.loads(heading + b'"labels": []}')
        for name in document["name"], *document.get("aliases", ()):
            files[lookup_key(name)] = path
    return files


@functools.cache
def _built_in_legend(path: Path) -> Legend:
    return Legend.from_dict(json.loads(path.read_bytes()))


@functools.cache
def _built_in() -> tuple[Legend, ...]:
    distinct_paths = dict.fromkeys(_built_in_files().values())
    return tuple(map(_built_in_legend, distinct_paths))


@functools.cache
def _load_plug_ins() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            offered = entry.load()
            if isinstance(offered, Legend):
                offered = [offered]
            for legend in offered:
                register_convention(legend)
        except Exception as error:  # Another package's fault must not take the registry down.
            warnings.warn(f"the conventions of {entry.value!r} did not load: {error!r}", stacklevel=2)
