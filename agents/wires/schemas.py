"""Rewrites JSON Schema into the subset that every provider accepts: one bad tool fails a whole request."""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MAX_DEPTH = 24
MAX_REFERENCES = 200  # inlining can otherwise grow a small schema exponentially
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_SIZES = ("minLength", "maxLength", "minItems", "maxItems")
_KEPT: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "format", "pattern"), (str,)),
    **dict.fromkeys(_BOUNDS, (int, float)),
    **dict.fromkeys(_SIZES, (int,)),
    "enum": (list,),
    "uniqueItems": (bool,),
    "additionalProperties": (bool,),
    "default": (str, int, float, bool, list, dict),
}
_TYPE_OF_VALUE = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def portable_schema(schema: Any, *, typed: bool = False) -> Schema:
    """An object at the root, and no references. `typed` also gives every property a type."""
    root = _Rewriter(schema, typed).rewrite(schema, (), 0)
    branches = root.get("anyOf", [])
    properties = root.get("properties", {})
    for branch in branches:
        for name, field in branch.get("properties", {}).items():
            known = properties.setdefault(name, field)
            if "enum" in known and "enum" in field:
                known["enum"] = known["enum"] + [item for item in field["enum"] if item not in known["enum"]]
    required = [
        name
        for name in properties
        if name in root.get("required", ())
        or (branches and all(name in branch.get("required", ()) for branch in branches))
    ]
    result: Schema = {"type": "object", "properties": properties}
    if required:
        result["required"] = required
    if "additionalProperties" in root:
        result["additionalProperties"] = root["additionalProperties"]
    return result


class _Rewriter:
    def __init__(self, document: Any, typed: bool) -> None:
        self._document = document
        self._typed = typed
        self._references_left = MAX_REFERENCES

    def rewrite(self, node: Any, trail: tuple[str, ...], depth: int) -> Schema:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return {}
        result = {key: value for key, value in node.items() if type(value) in _KEPT.get(key, ())}
        if "const" in node:
            result["enum"] = [node["const"]]
        declared = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
        types = [name for name in _TYPES if name in declared]
        if types:
            result["type"] = types[0]
        self._rewrite_children(node, result, trail, depth + 1)

        bases = [self.rewrite(part, trail, depth + 1) for part in _listed(node.get("allOf"))]
        if isinstance(node.get("$ref"), str):
            bases.append(self._inline(node["$ref"], trail, depth + 1))
        options = _listed(node.get("anyOf") or node.get("oneOf"))
        branches = [self.rewrite(option, trail, depth + 1) for option in options]
        if len(types) > 1 and not branches:
            branches = [result | {"type": name} for name in types if name != "null"]
            result = {key: result[key] for key in ("description", "default") if key in result}
        # A model leaves an optional argument out; it need not be told that it may send null.
        branches = [branch for branch in branches if branch.get("type") != "null"]
        if len(branches) == 1:
            bases += branches
        elif branches and depth == 0:
            result["anyOf"] = branches
        elif branches:
            shared = {
                key: result.pop(key) for key in ("type", "properties", "required", "items") if key in result
            }
            result["anyOf"] = [self._with_type(_overlay(shared, branch)) for branch in branches]
        for base in bases:
            result = _overlay(base, result)
        if "anyOf" in result:
            result.pop("type", None)
        elif result.get("type") == "array":
            result.setdefault("items", self._with_type({}))
        return result

    def _rewrite_children(self, node: Schema, result: Schema, trail: tuple[str, ...], depth: int) -> None:
        def child(value: Any) -> Schema:
            return self._with_type(self.rewrite(value, trail, depth))

        if isinstance(node.get("properties"), dict):
            result["properties"] = {name: child(value) for name, value in node["properties"].items()}
        if required := [name for name in _listed(node.get("required")) if isinstance(name, str)]:
            result["required"] = list(dict.fromkeys(required))
        if isinstance(node.get("additionalProperties"), dict):
            result["additionalProperties"] = self.rewrite(node["additionalProperties"], trail, depth) or True
        if positional := _listed(node.get("prefixItems") or node.get("items")):
            result["items"] = child({"anyOf": positional})
        elif "items" in node:
            result["items"] = child(node["items"])

    def _inline(self, reference: str, trail: tuple[str, ...], depth: int) -> Schema:
        self._references_left -= 1
        if reference in trail or self._references_left < 0:
            return {"type": "object"}
        if not reference.startswith("#"):
            return {}
        node = self._document
        for step in reference.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            children = {str(i): item for i, item in enumerate(node)} if isinstance(node, list) else node
            node = children.get(key) if isinstance(children, dict) else None
        return self.rewrite(node, (*trail, reference), depth)

    def _with_type(self, schema: Schema) -> Schema:
        if not self._typed or "type" in schema or "anyOf" in schema:
            return schema
        example = (schema.get("enum") or [schema.get("default")])[0]
        shape = "object" if "properties" in schema else "array" if "items" in schema else "string"
        return schema | {"type": _TYPE_OF_VALUE.get(type(example), shape)}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _overlay(base: Schema, top: Schema) -> Schema:
    merged = base | top
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | top.get("properties", {})
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(base.get("required", []) + top.get("required", [])))
    return merged
