"""Places in an object, and what is there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from .error import PolicyError
from .image import Image
from .quantity import Quantity

T = TypeVar("T")

# Where Kubernetes' own kinds keep a Pod's metadata and spec.
POD_ROOTS = ((), ("spec", "template"), ("spec", "jobTemplate", "spec", "template"), ("template",))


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

    def is_set(self) -> bool:
        return self.value is not None

    def items(self) -> list["Field"]:
        items = self._read(list, "a list") or []
        return [Field(f"{self.path}/{index}", item) for index, item in enumerate(items)]

    def entries(self) -> list[tuple[str, "Field"]]:
        return [(key, self.get(key)) for key in self._read(dict, "a map") or {}]

    def string(self) -> str | None:
        return self._read(str, "a string")

    def boolean(self) -> bool | None:
        return self._read(bool, "true or false")

    def integer(self) -> int | None:
        if isinstance(self.value, float) and self.value.is_integer():
            return int(self.value)
        return self._read(int, "an integer")

    def quantity(self) -> Quantity | None:
        text = str(self.value) if type(self.value) in (int, float) else self._read(str, "a quantity")
        return self._parse(Quantity.parse, text)

    def image(self) -> Image | None:
        return self._parse(Image.parse, self.string())

    def __bool__(self) -> NoReturn:
        # `if container.get("tty"):` would otherwise always hold.
        raise PolicyError(f"{self.path} is a field, neither true nor false: call is_set() or boolean()")

    def _read(self, kind: type[T], name: str) -> T | None:
        if self.value is None:
            return None
        if type(self.value) is not kind:
            raise PolicyError(f"{self.path or 'the object'} must be {name}")
        return self.value

    def _parse(self, parse: Callable[[str], T], text: str | None) -> T | None:
        try:
            return None if text is None else parse(text)
        except PolicyError as error:
            raise PolicyError(f"{self.path}: {error}") from None


@dataclass(frozen=True)
class Pod:
    """A Pod, or a pod template."""

    metadata: Field
    spec: Field

    @staticmethod
    def of(object: Field) -> "Pod":
        for keys in POD_ROOTS:
            root = object.get(*keys)
            if root.get("spec", "containers").is_set():
                return Pod(root.get("metadata"), root.get("spec"))
        raise PolicyError("/spec/containers is missing, and this policy is for Pods")

    def containers(self) -> list[Field]:
        """Every container: init, then app, then ephemeral."""
        lists = ("initContainers", "containers", "ephemeralContainers")
        return [container for name in lists for container in self.spec.get(name).items()]
