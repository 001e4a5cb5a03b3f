"""What holds for every pair of conventions."""

import functools
import re

import numpy as np
import pytest

import remaplabels as rl
from remaplabels.conventions.meanings import Role, read_together

NAMES = rl.list_conventions()
CONVENTIONS = [rl.get_convention(name) for name in NAMES]
pytestmark = pytest.mark.filterwarnings("ignore:these datasets cannot tell apart")


def code(label):
    """The stored value, or else the colour as one number."""
    if label.value is not None:
        return label.value
    red, green, blue = label.color
    return red | green << 8 | blue << 16


def stored_pixel(label, convention):
    if convention.stored == "rgb":
        return label.color
    return label.value


@functools.cache
def outcomes(source, target, missing=None):
    """For each label, the stored label that it becomes or the reason why it is refused."""
    channel_axis = None
    if source.stored == "rgb":
        channel_axis = -1
    chain = source.to(target, channel_axis=channel_axis, missing=missing)
    reasons = next((step.reasons for step in chain.steps if hasattr(step, "reasons")), {})
    results = {label: reasons[code(label)] for label in source.labels if code(label) in reasons}
    accepted = [label for label in source.labels if label not in results]
    if not accepted:
        return results
    by_color = {label.color: label for label in target.labels}
    written = chain(np.array([stored_pixel(label, source) for label in accepted])).tolist()
    for label, value in zip(accepted, written, strict=True):
        if target.stored == "rgb":
            results[label] = by_color[tuple(value)]
        else:
            results[label] = target.by_value.get(value, value)
    return results


def meaning_of_each_label(reading):
    by_label = {}
    for entry in reading.entries:
        by_label |= dict.fromkeys(entry.labels, entry)
    return by_label


READINGS = {convention.name: read_together(convention)[0] for convention in CONVENTIONS}
MEANINGS = {name: meaning_of_each_label(reading) for name, reading in READINGS.items()}


def meanings(convention):
    return MEANINGS[convention.name]


def class_of(convention, kept):
    """The name of the class in ``kept`` of each label of ``convention``, or None."""
    names = {}
    for label in kept.labels:
        names[code(label)] = None
        if label.train_id is not None:
            names[code(label)] = kept.class_names[label.train_id]
    return {label: names[code(label)] for label in convention.labels}


def class_of_each_atom(convention, class_of_label):
    by_atom = {}
    for label, name in class_of_label.items():
        if name:
            by_atom |= dict.fromkeys(meanings(convention)[label].own, name)
    return by_atom


def is_class(outcome):
    return isinstance(outcome, rl.Label) and outcome.train_id is not None


@pytest.mark.parametrize("first", CONVENTIONS, ids=NAMES)
def test_keeping_what_is_shared_gives_both_the_same_classes(first):
    own = {label: meaning.own for label, meaning in meanings(first).items()}
    for second in CONVENTIONS:
        common = first.shared_with(second)
        if not common:
            continue
        ours = first.keep(common)
        theirs = second.keep(common)
        assert ours.class_names == theirs.class_names == tuple(common), second
        our_class = class_of(first, ours)
        their_class = class_of(second, theirs)
        for label, outcome in outcomes(first, second).items():  # keep agrees with to
            if is_class(outcome) and our_class[label] and their_class[outcome]:
                assert our_class[label] == their_class[outcome], (second, label)
        theirs_by_atom = class_of_each_atom(second, their_class)
        for label, name in our_class.items():  # and no thing is one class on this side and another on that
            assert name is None or {theirs_by_atom.get(atom, name) for atom in own[label]} <= {name}, (second, label)

        space = rl.LabelSpace({"ours": first, "theirs": second}, classes="shared")
        assert [name for name in space.class_names if name != "background"] == [x for x in common if x != "background"]
        ids = space._tables.datasets["ours"].ids
        for label, name in our_class.items():
            if label.train_id is not None and meanings(first)[label].role is not Role.UNKNOWN:
                assert ids[label.train_id] < space.num_classes, (second, label)
                assert name is None or space.class_names[ids[label.train_id]] == name, (second, label)


@pytest.mark.parametrize("source", CONVENTIONS, ids=NAMES)
def test_to_never_invents_a_class_nor_advises_erasing_one(source):
    for target in CONVENTIONS:
        if target is source:
            continue
        labelled = frozenset().union(*(m.own for label, m in meanings(target).items() if label.train_id is not None))
        plain = outcomes(source, target)
        fallback = next(label.name for label in target.labels if label.train_id is not None)
        by_default = outcomes(source, target, missing=fallback)
        for label, outcome in plain.items():
            meaning = meanings(source)[label]
            if label.train_id is None:
                assert not is_class(outcome), (target, label)
                assert not is_class(by_default[label]), (target, label)
            elif is_class(outcome) and meaning.role is Role.THING:
                assert meaning.own & meanings(target)[outcome].own, (target, label)
            elif isinstance(outcome, str) and meaning.own & labelled:
                assert not is_class(by_default[label]), (target, label)
                assert not re.search(r"background|ignore|missing=\{", outcome), (target, label)
            if meaning.role is Role.BACKGROUND and is_class(outcome):
                reading = READINGS[source.name]
                known = reading.absent.union(*(entry.own for entry in reading.entries))
                assert all(m.own <= known for m in READINGS[target.name].classes), target


def test_an_ignore_value_that_is_a_class_is_refused():
    source = rl.Convention("mine", [rl.Label("a thing of mine", 1, 0)])
    refused = []
    for target in CONVENTIONS:
        try:
            (outcome,) = outcomes(source, target, missing="ignore").values()
        except rl.ConventionError:
            refused.append(target)
        else:
            assert not is_class(outcome), target
    with_255 = [
        c for c in CONVENTIONS if c.stored != "rgb" and is_class(c.by_value.get(255)) and not c.written_for(None)
    ]
    assert len(with_255) == 12
    assert [c for c in refused if c.stored != "rgb"] == with_255


@pytest.mark.parametrize("first", CONVENTIONS, ids=NAMES)
def test_the_finest_space_of_a_pair_loses_no_class(first):
    for second in CONVENTIONS[NAMES.index(first.name) :]:
        space = rl.LabelSpace({"first": first, "second": second})
        assert len(set(space.class_names)) == space.num_classes
        sets = space.sets
        np.testing.assert_array_equal(sets[: space.num_classes], np.eye(space.num_classes, dtype=bool))
        assert sets[space.unknown_id].all()
        assert (sets[space.num_classes :].sum(1) > 1).all()
        assert len({row.tobytes() for row in sets}) == len(sets)
        reached = np.zeros(space.num_classes, bool)
        for dataset in space._tables.datasets.values():
            classes = READINGS[dataset.legend.name].classes
            ids = [id_ for id_, meaning in zip(dataset.ids, classes, strict=True) if meaning.role is not Role.UNKNOWN]
            assert len(set(ids)) == len(ids), second
            reached |= sets[ids].any(0)
        assert reached.all(), second
        first_ids, second_ids = (dataset.ids for dataset in space._tables.datasets.values())
        for label, outcome in outcomes(first, second).items():
            if is_class(outcome) and label.train_id is not None:
                assert (sets[first_ids[label.train_id]] & sets[second_ids[outcome.train_id]]).any(), (second, label)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("convention", CONVENTIONS, ids=NAMES)
def test_one_dataset_alone_is_exact(convention):
    for order in convention, *map(convention.with_class_order, convention.orders):
        space = rl.LabelSpace([order])
        (dataset,) = space._tables.datasets.values()
        for id_, meaning in zip(dataset.ids, read_together(order)[0].classes, strict=True):
            if meaning.role is Role.THING:
                assert space.class_names[id_] == meaning.name
                assert order.keep(meaning.name).class_names[-1] == meaning.name
