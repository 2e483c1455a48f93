import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from agents.wires.schemas import portable_schema
from agents.wires.toolset import toolset_of
from tests.support.emulator import Call, Say
from tests.support.emulator.rules import check_tools

NAMES = ["fs.read", "fs_read", "fs/read", "3d_print", "查询", "删除", "x" * 70 + "a", "x" * 70 + "b"]


class Place(BaseModel):
    """A place."""

    city: str
    inside: Place | None = None


class Trip(BaseModel):
    to: Place = Field(description="Where to")
    title: str | None = None
    by: Literal["train"]


async def test_any_tool_name_is_mapped_there_and_back(talk, wire):
    talk.use_vendor("moonshot", wire=wire)
    talk.request.tools = [{"name": name, "description": "", "parameters": {}} for name in NAMES]
    talk.provider.respond = lambda request: Say(calls=[Call(name) for name in request.tool_names])
    await talk.step()
    assert [call["name"] for call in talk.calls] == NAMES
    assert talk.sent.tool_names[1] == "fs_read"
    await talk.step()
    assert talk.rejections == []


def test_tools_are_prepared_once():
    tools = [{"name": "add"}]
    assert toolset_of(tools) is toolset_of(tools) is not toolset_of([{"name": "other"}])


def test_references_are_inlined_and_nulls_dropped():
    place = {"city": {"type": "string"}, "inside": {"type": "object"}}
    assert portable_schema(Trip.model_json_schema()) == {
        "type": "object",
        "properties": {
            "to": {"type": "object", "description": "Where to", "properties": place, "required": ["city"]},
            "title": {"type": "string"},
            "by": {"type": "string", "enum": ["train"]},
        },
        "required": ["to", "by"],
    }


def test_a_union_at_the_root_becomes_one_object():
    branches = [
        {"properties": {"do": {"const": "open"}, "path": {"type": "string"}}, "required": ["do", "path"]},
        {"properties": {"do": {"const": "close"}}, "required": ["do"]},
    ]
    assert portable_schema({"oneOf": branches}) == {
        "type": "object",
        "properties": {"do": {"enum": ["open", "close"]}, "path": {"type": "string"}},
        "required": ["do"],
    }


def test_references_cannot_multiply_without_bound():
    levels = {
        str(n): {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcd"}} for n in range(30)
    }
    assert len(json.dumps(portable_schema({"$ref": "#/$defs/0", "$defs": levels}))) < 50_000


KEYWORDS = [
    "type",
    "properties",
    "items",
    "anyOf",
    "oneOf",
    "allOf",
    "$ref",
    "required",
    "enum",
    "const",
    "a",
]
LEAVES = st.sampled_from(
    ["object", "array", "string", "null", "int", "#", "#/properties/a", "a", True, None, 3]
)
JUNK = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4),
)


@pytest.mark.parametrize("dialect", ["", "moonshot"])
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(JUNK)
def test_any_schema_becomes_acceptable(dialect, junk):
    for schema in (junk, {"properties": {"a": junk}}):
        check_tools([("tool", portable_schema(schema, typed=bool(dialect)))], dialect)
