"""The request, as a policy reads and answers it."""

import json
from functools import cached_property
from typing import Any, Protocol

from .field import Field, Pod
from .settings import plain


class Host(Protocol):
    def json(self, pointer: str) -> str | None: ...
    def violation(self, rule: str, path: str, message: str) -> None: ...
    def set(self, path: str, json: str) -> None: ...
    def insert(self, path: str, json: str) -> None: ...
    def remove(self, path: str) -> None: ...
    def log(self, message: str) -> None: ...


def _encode(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)


class Review:
    """One admission request. Changes apply in order after `mutate` returns; reading gives the object as it came."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def request(self, pointer: str) -> Any:
        """The value at a JSON pointer into the AdmissionRequest, such as `/userInfo/groups`."""
        text = self._host.json(pointer)
        return None if text is None else json.loads(text)

    @cached_property
    def object(self) -> Field:
        return Field("", self.request("/object"))

    @cached_property
    def old_object(self) -> Field:
        return Field("", self.request("/oldObject"))

    def pod(self) -> Pod:
        """The object as a Pod. If the policy was matched to a workload itself, its pod template."""
        return Pod.of(self.object)

    def violation(self, rule: str, field: Field, message: str) -> None:
        self._host.violation(rule, field.path, message)

    def set(self, field: Field, value: Any) -> None:
        """Makes any missing parents."""
        self._host.set(field.path, _encode(value))

    def set_default(self, field: Field, value: Any) -> None:
        if not field.is_set():
            self.set(field, value)

    def append(self, items: Field, value: Any) -> None:
        """Makes the list if it is absent."""
        self._host.set(f"{items.path}/-", _encode(value))

    def insert(self, items: Field, index: int, value: Any) -> None:
        """Adds before `index`. That shifts later items, so change those first."""
        self._host.insert(f"{items.path}/{index}", _encode(value))

    def remove(self, field: Field) -> None:
        """Removes `field` if it is set. That shifts later items of a list, so go from the last."""
        if field.is_set():
            self._host.remove(field.path)

    def log(self, message: str) -> None:
        self._host.log(message)
