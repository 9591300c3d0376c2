"""Settings as a dataclass: its types become the schema, and `Annotated` text the docs."""

from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from .field import Field
from .image import Image, ImagePrefix
from .quantity import Quantity

SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number"}
PARSED: dict[Any, dict[str, Any]] = {
    Quantity: {"type": ["string", "number"], "format": "quantity"},
    Image: {"type": "string"},
    ImagePrefix: {"type": "string"},
}
SUPPORTED = "str, bool, int, float, Literal, Quantity, Image, ImagePrefix, Any, list[X], dict[str, X], X | None"


def schema(kind: Any) -> dict[str, Any]:
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        docs = [note for note in args[1:] if isinstance(note, str)]
        return schema(args[0]) | ({"description": docs[-1]} if docs else {})
    if origin is Literal:
        return {"enum": list(args)}
    if origin is list and args:
        return {"type": "array", "items": schema(args[0])}
    if origin is dict and args[:1] == (str,):
        return {"type": "object", "additionalProperties": schema(args[1])}
    if inner := _optional(kind):
        return _or_null(schema(inner))
    if kind is Any:
        return {}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if kind in PARSED:
        return dict(PARSED[kind])
    if not is_dataclass(kind):
        raise TypeError(f"a setting cannot be {kind}: use {SUPPORTED} or a dataclass")
    return _object(kind)


def _object(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    properties, required = {}, []
    for field in fields(kind):
        if not field.init:
            continue
        properties[field.name] = schema(hints[field.name])
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if default is MISSING:
            required.append(field.name)
        elif default is not None:
            properties[field.name]["default"] = plain(default)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _optional(kind: Any) -> Any:
    """The X of `X | None`."""
    others = [arg for arg in get_args(kind) if arg is not NoneType]
    return others[0] if get_origin(kind) in (Union, UnionType) and len(others) == 1 else None


def _or_null(inner: dict[str, Any]) -> dict[str, Any]:
    if "enum" in inner:
        return inner | {"enum": [*inner["enum"], None]}
    if "type" in inner:
        return inner | {"type": [*([inner["type"]] if isinstance(inner["type"], str) else inner["type"]), "null"]}
    return inner


def load(kind: Any, value: Any) -> Any:
    """Builds `kind` from JSON that has passed its schema."""
    origin, args = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if inner := _optional(kind):
        return load(inner, value)
    if origin is list:
        return [load(args[0], item) for item in value]
    if origin is dict:
        return {key: load(args[1], item) for key, item in value.items()}
    if kind in SCALARS:
        return kind(value)
    if kind in PARSED:
        return kind.parse(value)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{key: load(hints[key], item) for key, item in value.items()})
    return value


def plain(value: Any) -> Any:
    """The reverse of `load`: `value` in the types of JSON."""
    if type(value) in PARSED:
        return str(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Field):
        return value.value
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value) if field.init}
    return value
