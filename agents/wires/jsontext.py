"""JSON as providers send it, and as every database can store it."""

import json
from typing import Any

import orjson

from tools.text import storable_json


def loads(data: bytes | str) -> Any:
    """Raises ValueError. Allows what orjson alone refuses: half an emoji, or a raw line break in a string."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        # With orjson's numbers, the result holds no NaN and no integer that orjson cannot write.
        number = orjson.loads
        return json.loads(text, strict=False, parse_constant=number, parse_float=number, parse_int=number)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Any, option: int = 0) -> bytes:
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError:
        return orjson.dumps(storable_json(value), option=option)


def canonical(value: Any) -> bytes:
    """The same bytes before and after storage: jsonb reorders keys, which would spoil the prompt cache."""
    return dumps(value, orjson.OPT_SORT_KEYS)
