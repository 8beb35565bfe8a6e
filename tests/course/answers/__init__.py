"""Answers that learners give, a module for each lesson.

An answer is whole code, or a tuple (old, new, old, new, ...) that edits the worked solution.
RIGHT lists answers that must pass. WRONG lists (answer, words of the message, words of the hint).
TRIALS is for a task that limits its inputs, or has many right results: see ../mutation/trials.py.
"""

import importlib
import pkgutil

_LESSONS = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
RIGHT = {name: answers for lesson in _LESSONS for name, answers in lesson.RIGHT.items()}
WRONG = {name: answers for lesson in _LESSONS for name, answers in lesson.WRONG.items()}
TRIALS = {name: x for lesson in _LESSONS for name, x in getattr(lesson, "TRIALS", {}).items()}
