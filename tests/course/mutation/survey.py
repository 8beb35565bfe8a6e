"""Putting an exercise's mutants to its checker, and those that pass to random trials."""

import contextlib
import functools
import signal
import time
import warnings
from typing import NamedTuple

import numpy as np

from tests.course.answers import TRIALS
from tests.course.mutation.trials import Trial, agree, calls_to, modelled_on
from workbench import course

FAILS, HANGS, EQUIVALENT, SURVIVES = FATES = "fails", "hangs", "equivalent", "survives"
# Slow trials stop early, once they have passed both of these.
ENOUGH_TRIALS, SECONDS_OF_TRIALS = 200, 2


class Fate(NamedTuple):
    kind: str  # one of FATES
    detail: str = ""  # the hint of one that fails, or how one that survives differs


class OutOfTime(BaseException):
    """No Exception, since a checker takes those for the answer's own."""


@contextlib.contextmanager
def time_limit(seconds):
    """In CPU time, so that a busy machine changes nothing. It cannot stop compiled code."""

    def stop(*_):
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


class Survey:
    """Judges the mutants of one exercise's solution."""

    def __init__(self, task):
        self.task, self.solution = task, task.answer(task.solution)
        start = time.process_time()
        assert course.check(task.name, self.solution)
        self.seconds = 5 + 10 * (time.process_time() - start)
        self._expected = {}

    def fate(self, code):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                with time_limit(self.seconds):
                    answer = self.task.answer(code)
                    verdict = course.check(self.task.name, answer)
            except OutOfTime:
                return Fate(HANGS)
            except Exception as error:  # the cell stops before it reaches the checker
                return Fate(FAILS, type(error).__name__)
            if not verdict:
                return Fate(FAILS, verdict.hint)
            difference = self._difference(answer)
        return Fate(SURVIVES, difference) if difference else Fate(EQUIVALENT)

    @functools.cached_property
    def trial(self):
        if self.task.name in TRIALS:
            return TRIALS[self.task.name]
        if not callable(self.solution):
            return Trial(lambda answer, _: answer, 1)
        calls = calls_to(self.task.name, self.solution)
        return modelled_on(calls) if calls else None

    def _difference(self, answer):
        if self.trial is None:
            return "no call of the answer was seen, so the exercise needs an entry in TRIALS"
        compared, deadline = 0, time.process_time() + SECONDS_OF_TRIALS
        for seed in range(self.trial.count):
            if seed not in self._expected:
                self._expected[seed] = self._observed(self.solution, seed)
            if isinstance(expected := self._expected[seed], BaseException):
                continue  # the input is outside the task
            actual = self._observed(answer, seed)
            if isinstance(actual, BaseException) or not agree(expected, actual):
                return f"trial {seed} gives {_short(actual)}, not {_short(expected)}"
            compared += 1
            if compared >= ENOUGH_TRIALS and time.process_time() > deadline:
                return ""
        is_enough = compared >= self.trial.count / 2
        return "" if is_enough else f"the solution itself ran in only {compared} trials"

    def _observed(self, answer, seed):
        try:
            with time_limit(self.seconds):
                return self.trial.observe(answer, np.random.default_rng(seed))
        except (Exception, OutOfTime) as error:
            return error


def _short(value):
    with np.printoptions(threshold=8, edgeitems=2):
        return " ".join(repr(value).split())[:200]
