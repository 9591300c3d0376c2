"""Settings as a dataclass: its types become the schema, and `Annotated` text the docs."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number"}


def schema(kind: Any) -> dict[str, Any]:
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return {**schema(args[0]), "description": str(args[1])}
    if origin is Literal:
        return {"enum": list(args)}
    if origin is list:
        return {"type": "array", "items": schema(args[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema(args[1])}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if not is_dataclass(kind):
        raise TypeError(f"a setting cannot be {kind}: use str, bool, int, float, Literal, list, dict or a dataclass")
    hints = get_type_hints(kind, include_extras=True)
    properties = {field.name: schema(hints[field.name]) for field in fields(kind)}
    for field in fields(kind):
        if type(field.default) in SCALARS:
            properties[field.name]["default"] = field.default
    required = [field.name for field in fields(kind) if field.default is MISSING and field.default_factory is MISSING]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def load(kind: Any, value: Any) -> Any:
    """Builds `kind` from JSON that has passed its schema."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is list:
        return [load(args[0], item) for item in value]
    if origin is dict:
        return {key: load(args[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{key: load(hints[key], item) for key, item in value.items()})
    return value
