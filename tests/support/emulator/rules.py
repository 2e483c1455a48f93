"""What providers demand on more than one wire."""

import hashlib
import json
import re

from tests.support.emulator.steps import require

JSON_TYPES = {"object", "array", "string", "integer", "number", "boolean", "null"}


def sign(*facts):
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except TypeError, ValueError:
        return False


def check_tools(tools, dialect):
    """Takes (name, schema) pairs."""
    names = [name for name, _ in tools]
    require(len(set(names)) == len(names), "Tool names must be unique.")
    for name, schema in tools:
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}")
        require(schema.get("type") == "object", "schema must be a JSON Schema of 'type: \"object\"'")
        banned = schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
        require(not banned, f"schema must not have {sorted(banned)} at the top level")
        require(dialect != "moonshot" or not name[0].isdigit(), "function name is invalid")
        _check_schema(schema, dialect)


def _check_schema(schema, dialect):
    invalid = "JSON schema is invalid. It must match JSON Schema draft 2020-12"
    require(isinstance(schema, dict), invalid)
    declared = schema.get("type", [])
    require(set([declared] if isinstance(declared, str) else declared) <= JSON_TYPES, invalid)
    require(isinstance(schema.get("required", []), list), invalid)
    require(not isinstance(schema.get("exclusiveMinimum"), bool), invalid)
    require(declared != "array" or "items" in schema, "array schema missing items")
    if dialect == "moonshot":
        flavour = "tools.function.parameters is not a valid moonshot flavored json schema"
        require(schema.get("$ref", "#/$defs/").startswith("#/$defs/"), flavour)
        require(not {"$ref", "description"} <= schema.keys(), flavour)
        require(len(schema.keys() & {"type", "anyOf", "$ref"}) == 1, flavour)
    items = [schema["items"]] if "items" in schema else []
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items]:
        _check_schema(child, dialect)
