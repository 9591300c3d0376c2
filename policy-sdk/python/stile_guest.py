"""The component's side of the WIT, around the author's policy.py."""

import json
import os
import random
from collections.abc import Callable
from traceback import walk_tb
from typing import Any

from componentize_py_types import Err
from policy import policy

from stile_policy import Answer, PolicyError, Review, WorkloadReview, Writes
from stile_policy.settings import load, plain

# At build time, so that a setting of an unusable type fails the build.
DESCRIPTION = json.dumps(policy.describe())
settings: Any = None
# Freed at once. It leaves room in the built module's heap, since an instance whose memory grows is discarded.
bytes(4 << 20)


def attempt(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except PolicyError as error:
        raise Err(str(error)) from None
    except BaseException as error:
        raise Err(f"{type(error).__name__}: {error}{place(error)}") from None


def evaluate(action: Callable[[], None]) -> None:
    # Every evaluation starts from the same memory, and so from the same state of the generator.
    random.seed(int.from_bytes(os.urandom(32)))
    attempt(action)


def place(error: BaseException) -> str:
    """The last line of policy.py on the way to `error`."""
    lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_globals.get("__name__") == "policy"]
    return f" (policy.py:{lines[-1]})" if lines else ""


def run(hook: Any, review: Any) -> None:
    # `return False`, a generator or a coroutine would otherwise allow everything.
    if hook(settings, Review(review)) is not None:
        raise PolicyError("a hook must return nothing; call review.violation to refuse")


def ask(hook: Any, review: Any) -> None:
    answer = hook(settings, WorkloadReview(review))
    if not isinstance(answer, Answer):
        raise PolicyError("check must return Ready(), Pending(), Retry() or Rejected()")
    review.answer(json.dumps(plain(answer.to_json()), allow_nan=False))


def plan(hook: Any, review: Any) -> None:
    writes = hook(settings, Review(review))
    # To take None for no writes would delete all that the policy has made.
    if not isinstance(writes, Writes):
        raise PolicyError("reconcile must return a Writes")
    review.answer(json.dumps(plain(writes.to_json()), allow_nan=False))


class Describe:
    def describe(self) -> str:
        return DESCRIPTION


class Configure:
    def configure(self, setup: Any) -> None:
        global settings
        settings = attempt(lambda: load(policy.settings, json.loads(setup.settings())))
        narrowed: dict[str, Any] = {"reseeds": True}
        if (in_use := policy.hooks_in_use) is not None:
            narrowed["hooks"] = attempt(lambda: list(in_use(settings)))
        setup.narrow(attempt(lambda: json.dumps(narrowed)))


class Mutate:
    def mutate(self, review: Any) -> None:
        evaluate(lambda: run(policy.mutate, review))


class Validate:
    def validate(self, review: Any) -> None:
        evaluate(lambda: run(policy.validate, review))


class Check:
    def check(self, review: Any) -> None:
        evaluate(lambda: ask(policy.check, review))


class Reconcile:
    def reconcile(self, review: Any) -> None:
        evaluate(lambda: plan(policy.reconcile, review))
