from itertools import product

import pytest

from kbrun.compiler.rete import NOT, Fact, build_engine
from kbrun.compiler.votes import ABSENT, IN_FAULT, IN_WINDOW, NO_DATA, NO_LEAF, PENDING, STEADY
from kbrun.engine.merge import Ballot, merge, remembered_merge

QUIET = Ballot(0, 0, 0, 0, True, STEADY, STEADY, True)
SWING = {"self_says": "stable", "idss_says": "stable"}
SLIP = {"self_says": "unstable", "idss_says": "unstable"}


def verdict(**said):
    return merge(QUIET._replace(**said))


def sources(**said):
    return {output: cause.source for output, cause in verdict(**said).outputs.items()}


@pytest.mark.parametrize(
    ("own", "replica", "expected"),
    [
        (STEADY, STEADY, {}),
        (IN_FAULT, IN_FAULT, {}),
        (NO_LEAF, NO_LEAF, {}),
        ("stable", IN_WINDOW, {"OSB": "self"}),
        (PENDING, IN_WINDOW, {"OSB": "self"}),
        ("unstable", IN_WINDOW, {"OSB": "self", "OST": "self"}),
        ("unstable", ABSENT, {"OSB": "self", "OST": "self"}),
        ("unstable", NO_DATA, {"OSB": "self", "OST": "self"}),
        ("unstable", NO_LEAF, {"OSB": "self", "OST": "self"}),
        ("unstable", "stable", {"OSB": "idss"}),
        ("unstable", PENDING, {"OSB": "idss"}),
        ("stable", "unstable", {"OSB": "idss", "OST": "idss"}),
        (NO_DATA, "unstable", {"OSB": "idss", "OST": "idss"}),
        (ABSENT, "stable", {"OSB": "idss"}),
    ],
)
def test_the_replica_decides_where_it_votes_and_else_the_self_induced_tree(own, replica, expected):
    assert sources(self_says=own, idss_says=replica) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"trip": 50}, {"OST": "operator", "OSB": "operator"}),
        ({"block": 50}, {"OSB": "operator"}),
        ({"trip": 1, **SWING}, {"OST": "operator", "OSB": "operator"}),
        ({"trip": 50, **SLIP}, {"OST": "operator", "OSB": "operator"}),
        ({"block": 50, **SLIP}, {"OST": "idss", "OSB": "operator"}),
        ({"separating": False, **SLIP}, {"OSB": "idss"}),
        ({"separating": False, "trip": 50}, {"OST": "operator", "OSB": "operator"}),
        ({"trip_veto": 10, **SLIP}, {"OSB": "idss"}),
        ({"trip_veto": 9, **SLIP}, {"OST": "idss", "OSB": "idss"}),
        ({"block_veto": 50, **SLIP}, {"OST": "idss"}),
        ({"trip": 50, "trip_veto": 50}, {}),
        ({"trip": 51, "trip_veto": 50}, {"OST": "operator", "OSB": "operator"}),
        ({"trip": 80, "block_veto": 85}, {"OST": "operator"}),
        ({"trip": 80, "block": 50, "block_veto": 60}, {"OST": "operator", "OSB": "operator"}),
        ({"trip": 80, "trip_veto": 90, "block": 50}, {"OSB": "operator"}),
        ({"block": 5, "block_veto": 5, **SWING}, {"OSB": "idss"}),
    ],
)
def test_operator_rules_and_vetoes(said, expected):
    assert sources(**said) == expected


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ({"trip_veto": 90}, "a veto for bad data holds"),
        (
            {"trip_veto": 90, "self_says": NO_DATA, "idss_says": NO_DATA},
            "a veto for bad data holds",
        ),
        ({"self_says": NO_DATA, "idss_says": NO_DATA}, "no tree has usable data"),
        ({"self_says": NO_DATA, "idss_says": ABSENT}, "no tree has usable data"),
        (
            {"operator_has_data": False, "self_says": ABSENT, "idss_says": ABSENT},
            "an input of the operator rules is missing",
        ),
    ],
)
def test_it_is_blind_when_nothing_can_be_evaluated(said, reason):
    assert (verdict(**said).blind, verdict(**said).reasons) == (True, [reason])


@pytest.mark.parametrize(
    "said",
    [
        {"trip_veto": 89},
        {"block_veto": 90},
        {"self_says": NO_DATA},
        {"self_says": NO_DATA, "idss_says": "stable"},
        {"operator_has_data": False},
    ],
)
def test_it_sees_while_some_source_does(said):
    assert not verdict(**said).blind


@pytest.mark.parametrize(
    ("own", "replica", "disagree"),
    [
        ("unstable", "stable", True),
        ("stable", PENDING, True),
        (PENDING, "unstable", False),
        ("stable", "stable", False),
        (NO_DATA, "unstable", False),
    ],
)
def test_disagreement_is_among_the_reasons(own, replica, disagree):
    reasons = verdict(self_says=own, idss_says=replica).reasons
    assert any("the trees disagree" in reason for reason in reasons) == disagree


def test_every_order_of_priorities_follows_the_policy():
    for trip, block, trip_veto, block_veto in product((0, 50), (0, 20), (0, 20, 50), (0, 20, 50)):
        for says in (STEADY, "stable", "unstable"):
            ballot = Ballot(trip, block, trip_veto, block_veto, True, says, ABSENT, True)
            trips = trip > trip_veto or (says == "unstable" and not trip_veto)
            blocks = max(block, trip * (trip > trip_veto), 10 * (says != STEADY)) > block_veto
            assert merge(ballot).lamps == (trips, blocks, False), ballot


def test_a_remembered_verdict_is_the_one_that_experta_gives():
    ballot = QUIET._replace(trip=50, trip_veto=60, **SLIP)
    first = remembered_merge(ballot)
    assert first == merge(ballot)
    assert remembered_merge(ballot) is first
    assert [(output, cause.source) for output, cause in first.vetoed] == [
        ("OST", "idss"),
        ("OST", "operator"),
    ]


def test_a_cancelled_activation_never_fires():
    """With equal saliences, Experta fires this trip in about a quarter of its builds."""
    for _ in range(60):
        fired = []
        engine = build_engine(
            [
                ([Fact(a=1), NOT(Fact(block=1))], lambda _, fired=fired: fired.append("trip")),
                *(([Fact(a=1)], lambda _, fired=fired, n=n: fired.append(n)) for n in range(3)),
            ]
        )
        engine.reset()
        engine.declare(Fact(a=1))
        engine.declare(Fact(block=1))
        engine.run()
        assert fired == [0, 1, 2]
