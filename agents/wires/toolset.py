"""The tools of a request, under names that every provider accepts, serialised once."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson

from agents.wires.jsontext import dumps
from agents.wires.schemas import Schema, portable_schema

Tools = Sequence[Mapping[str, Any]]
Shape = Callable[[str, str, Schema], dict[str, Any]]

MAX_CACHED = 128
MAX_NAME = 64


class Toolset:
    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self._definitions: dict[tuple[Shape, bool], orjson.Fragment] = {}
        names: list[str] = [tool["name"] for tool in tools]
        self._own_names = {name: name for name in names if _safe_name(name) == name}
        for name in names:
            if (safe := _safe_name(name)) != name:
                self._own_names[_hashed(safe, name) if safe in self._own_names else safe] = name
        self._wire_names = {own: wire for wire, own in self._own_names.items()}

    def wire_name(self, name: str) -> str:
        return self._wire_names.get(name) or _safe_name(name)

    def own_name(self, wire_name: str) -> str:
        return self._own_names.get(wire_name, wire_name)

    def parameters(self, wire_name: str) -> Schema | None:
        name = self.own_name(wire_name)
        return next((portable_schema(t.get("parameters")) for t in self.tools if t["name"] == name), None)

    def definitions(self, shape: Shape, typed: bool) -> orjson.Fragment:
        if (shape, typed) not in self._definitions:
            shaped = [
                shape(
                    self.wire_name(name),
                    tool.get("description") or name,
                    portable_schema(tool.get("parameters"), typed=typed),
                )
                for name, tool in {tool["name"]: tool for tool in self.tools}.items()
            ]
            self._definitions[shape, typed] = orjson.Fragment(dumps(shaped))
        return self._definitions[shape, typed]


# Keyed by identity. Each toolset holds its tools, so that their id cannot be reused while it is here.
_cache: dict[tuple[int, int], Toolset] = {}


def toolset_of(tools: Tools) -> Toolset:
    key = (id(tools), len(tools))
    toolset = _cache.get(key)
    if toolset is None:
        if len(_cache) >= MAX_CACHED:
            _cache.clear()
        toolset = _cache[key] = Toolset(tools)
    return toolset


def _safe_name(name: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not safe[:1].isalpha():
        safe = "t_" + safe
    return safe if len(safe) <= MAX_NAME else _hashed(safe, name)


def _hashed(safe: str, name: str) -> str:
    return f"{safe[: MAX_NAME - 9]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
