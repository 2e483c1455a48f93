import json
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from tools.text import storable

MAX_DEPTH = 64


class StorableParser(Parser):
    """JSON can spell characters that a database cannot hold. They are replaced once, at the door."""

    def parse_body(self, request: HttpRequest) -> Any:
        return _cleaned(json.loads(request.body, parse_constant=_refuse), MAX_DEPTH)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _cleaned(value: Any, depth: int) -> Any:
    if depth == 0:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {storable(key): _cleaned(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, depth - 1) for item in value]
    return storable(value) if isinstance(value, str) else value
