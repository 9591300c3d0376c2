"""The answer of the `reconcile` hook."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from .field import Field


def _target(stored: Field) -> dict[str, str]:
    target = {key: stored.get(key).string() or "" for key in ("apiVersion", "kind")}
    keys = ("namespace", "name", "uid", "resourceVersion")
    return target | {key: stored.get("metadata", key).string() or "" for key in keys}


class Writes:
    """What is to be written to the cluster for one trigger. Each kind needs the capability `write`."""

    def __init__(self) -> None:
        self._answer: dict[str, Any] = {"objects": [], "edits": [], "deletions": []}

    def apply(self, wanted: Mapping[str, Any], *, sync: bool = True, adopt: Mapping[str, str] | None = None) -> None:
        """Names an object that is to exist. The host deletes one that it made and that is no longer named.

        Without `sync` it is made if it is missing, and never changed or deleted. An object of this name that Stile
        did not make is taken over if it has all the labels in `adopt`.
        """
        self._answer["objects"].append({"object": dict(wanted), "sync": sync, "adopt": dict(adopt or {})})

    def patch(self, stored: Field, patch: Sequence[Mapping[str, Any]]) -> None:
        """Changes the trigger, or an object that was looked up, by a JSON Patch."""
        self._answer["edits"].append({"target": _target(stored), "patch": [dict(operation) for operation in patch]})

    def delete(self, stored: Field, propagation_policy: str | None = None) -> None:
        """The propagation policy is `Background`, `Foreground` or `Orphan`."""
        self._answer["deletions"].append({"target": _target(stored), "propagationPolicy": propagation_policy})

    def keep_others(self) -> None:
        """Has the host leave the objects that it made for this trigger before, even those that are not named now."""
        self._answer["keepOthers"] = True

    def incomplete(self, reason: str) -> None:
        """As `keep_others`, for a reason that the policy's status is to show, such as a missing source."""
        self._answer["incomplete"] = reason

    def ask_again_after(self, seconds: float) -> None:
        self._answer["afterSeconds"] = max(0, ceil(seconds))

    def to_json(self) -> dict[str, Any]:
        return self._answer
