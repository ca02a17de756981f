"""Builds dataclasses from JSON that a person may have typed, and names the field that is wrong."""

import json
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list",
    dict: "a mapping in braces",
    NoneType: "null",
}


def from_json_value(kind: Any, value: Any, path: str = "") -> Any:
    """Raises `ValueError`. A dataclass's own checks must begin their message with the field."""
    if is_dataclass(kind):
        return _dataclass(kind, from_json_value(dict, value, path), f"{path}." if path else "")
    if get_origin(kind) is tuple:
        items = enumerate(from_json_value(list, value, path))
        return tuple(from_json_value(get_args(kind)[0], item, f"{path}[{i}]") for i, item in items)
    kind = str if get_origin(kind) is Literal else kind
    allowed = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    if type(value) in allowed or (type(value) is int and float in allowed):
        return value
    found = _KINDS[type(value)] if isinstance(value, list | dict) else json.dumps(value)[:40]
    expected = " or ".join(_KINDS[each] for each in allowed)
    raise ValueError(f"{path or 'the file'} must be {expected}, not {found}")


def _dataclass(kind: Any, stored: dict[str, Any], prefix: str) -> Any:
    kinds = get_type_hints(kind)
    if unknown := [name for name in stored if name not in kinds]:
        raise ValueError(f"{prefix}{unknown[0]} is not a known field")
    for field in fields(kind):
        if field.name not in stored and field.default is field.default_factory is MISSING:
            raise ValueError(f"{prefix}{field.name} is missing")
    values = {name: from_json_value(kinds[name], stored[name], prefix + name) for name in stored}
    try:
        return kind(**values)
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from error
