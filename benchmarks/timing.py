"""Timing functions side by side in this process."""

import math
import time

SHORTEST_TIMING = 0.002  # seconds; a quicker function is called repeatedly, so that the clock can measure it
PATIENT = 9  # seconds; a patience with which even a training step or a new process runs in every round

# A function that is too slow for every round runs in the first few, if it is within a factor of the leaders.
FIRST_ROUNDS = 2
LEADERS = 3
FACTOR_BEHIND = 3


def race(functions, *, rounds=7, patience=0.15):
    """Time each function in a dict, and return its best time in seconds under the same name.

    The functions take turns, so that a busy moment hurts all alike. One that needs ``patience`` seconds or more
    does not run in every round, and may be timed only once. So call it beforehand if its first call is slower.
    """
    best = {name: _seconds_per_call(function, calls=1) for name, function in functions.items()}
    calls = {name: math.ceil(SHORTEST_TIMING / seconds) for name, seconds in best.items()}
    for round_number in range(rounds):
        for name, function in functions.items():
            is_quick = best[name] < patience
            gets_another_try = round_number < FIRST_ROUNDS and _is_near_the_leaders(best[name], best.values())
            if is_quick or gets_another_try:
                best[name] = min(best[name], _seconds_per_call(function, calls[name]))
    return best


def _seconds_per_call(function, calls):
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def _is_near_the_leaders(seconds, all_times):
    leaders = sorted(all_times)[:LEADERS]
    return seconds < FACTOR_BEHIND * max(leaders)


def fastest(times):
    """The name with the shortest time."""
    return min(times, key=times.get)


def with_argument(function, argument):
    """A function of no arguments, as ``race`` takes them."""
    return lambda: function(argument)


def each_with_argument(functions, argument):
    """The same, for each function in a dict."""
    return {name: with_argument(function, argument) for name, function in functions.items()}


def timed(function, *arguments):
    """Call a function once, and return its result and the seconds that it took."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start
