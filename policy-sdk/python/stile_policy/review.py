"""The request, as a policy reads and answers it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class PolicyError(Exception):
    """The policy cannot decide, so its `onError` does."""


class Host(Protocol):
    def json(self, pointer: str) -> str | None: ...
    def violation(self, rule: str, path: str, message: str) -> None: ...
    def set(self, path: str, json: str) -> None: ...
    def remove(self, path: str) -> None: ...


@dataclass(frozen=True)
class Field:
    """A place in an object. Absent and null both read as None; a wrong type raises."""

    path: str
    value: Any

    def get(self, *keys: str) -> "Field":
        field = self
        for key in keys:
            segment = key.replace("~", "~0").replace("/", "~1")
            field = Field(f"{field.path}/{segment}", (field._read(dict, "a map") or {}).get(key))
        return field

    def items(self) -> list["Field"]:
        items = self._read(list, "a list") or []
        return [Field(f"{self.path}/{index}", item) for index, item in enumerate(items)]

    def string(self) -> str | None:
        return self._read(str, "a string")

    def boolean(self) -> bool | None:
        return self._read(bool, "true or false")

    def integer(self) -> int | None:
        if isinstance(self.value, float) and self.value.is_integer():
            return int(self.value)
        return self._read(int, "an integer")

    def _read(self, kind: type[T], name: str) -> T | None:
        if self.value is None:
            return None
        if type(self.value) is not kind:
            raise PolicyError(f"{self.path or 'the object'} must be {name}")
        return self.value


@dataclass(frozen=True)
class Pod:
    metadata: Field
    spec: Field

    def containers(self) -> list[Field]:
        """Ordinary, init and ephemeral containers."""
        lists = ("containers", "initContainers", "ephemeralContainers")
        return [container for name in lists for container in self.spec.get(name).items()]


class Review:
    """One admission request. Changes apply after `mutate` returns."""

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
        if self.object.get("kind").string() != "Pod":
            raise PolicyError("the object is not a Pod")
        return Pod(self.object.get("metadata"), self.object.get("spec"))

    def violation(self, rule: str, field: Field, message: str) -> None:
        self._host.violation(rule, field.path, message)

    def set(self, field: Field, value: Any) -> None:
        self._host.set(field.path, json.dumps(value, allow_nan=False))

    def append(self, field: Field, value: Any) -> None:
        self.set(Field(f"{field.path}/-", None), value)

    def remove(self, field: Field) -> None:
        self._host.remove(field.path)
