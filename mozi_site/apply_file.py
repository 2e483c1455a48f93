"""Reading the file of `mozi apply`: YAML or JSON, with ${VARIABLES}."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

import yaml
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
lazy import json5

from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.text import storable

MAX_BYTES = 20 * 2**20
MAX_VALUES = 1_000_000
MAX_DEPTH = 32
MAX_JSON5_CHARACTERS = 2**20  # its parser is a thousand times slower than JSON's

_JSON = re.compile(r'\s*(//|/\*|\{\s*("|//|/\*))')
_SLIPS = {
    r" *\t": gettext_lazy("is indented with a tab: use spaces"),
    r"[ -]*(\w+:)?[\xa0\u3000]": gettext_lazy(
        "has a non-breaking or full-width space: retype it as a plain one"
    ),
    r"[ -]*\w+：": gettext_lazy("has a full-width colon: use “: ”"),
    "```": gettext_lazy("is a Markdown fence: remove both fences"),
}


class BadFile(Exception):
    pass


class Loader(yaml.SafeLoader):
    """Only JSON's spellings are numbers and booleans, so that 0123, 9:30 and `no` stay as they were typed."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=_("“%(key)s” is given twice") % {"key": key.value}, problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "0|-?[1-9][0-9]{0,30}",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": "<<",
}.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def read(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise BadFile(_("The file is larger than %(size)s MB.") % {"size": MAX_BYTES >> 20})
    try:
        text = decode(data)
        document = parse_json(text, _once_each) if _JSON.match(text) else yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        raise BadFile(_syntax_problem(error, text)) from None
    except (DocumentError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise BadFile(_("The file cannot be read: %(error)s.") % {"error": error}) from None
    if document is None:
        raise BadFile(_("The file is empty."))
    if not isinstance(document, dict):
        raise BadFile(_("The file must hold sections, such as providers: and agents:."))
    return dict(Expansion().expand(document, ()))


def parse_json(text: str, build: Callable[[Any], dict[str, Any]] | None = None) -> Any:
    """Also with the comments and trailing commas that people add."""
    try:
        return json.loads(text, object_pairs_hook=build)
    except json.JSONDecodeError:
        if len(text) > MAX_JSON5_CHARACTERS:
            raise

    try:
        return json5.loads(text, object_pairs_hook=build)
    except ValueError as error:
        raise ValueError(str(error).replace("<string>:", "line ")) from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(_("“%(key)s” is given twice") % {"key": key})
        found[key] = value
    return found


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    # Not str(error): that quotes the line, which may hold a secret.
    last = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = _("Line %(number)d: %(problem)s.") % {"number": last, "problem": error.problem}
    # The parser often notices a slip only on the next line.
    for number, line in list(enumerate(text.split("\n", last)[:last], 1))[-2:]:
        for pattern, slip in _SLIPS.items():
            if re.match(pattern, line):
                return problem + " " + _("Line %(number)d %(slip)s.") % {"number": number, "slip": slip}
    return problem


class Expansion:
    """Fills in variables, and counts values, because YAML's aliases can make a small file enormous."""

    def __init__(self) -> None:
        self._values = 0

    def expand(self, value: Any, place: tuple[str, ...]) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise BadFile(
                _("The file has more than %(values)s values, or is nested more than %(depth)s deep.")
                % {"values": f"{MAX_VALUES:,}", "depth": MAX_DEPTH}
            )
        if isinstance(value, dict):
            return {storable(str(key)): self.expand(item, (*place, str(key))) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*place, label(item, index))) for index, item in enumerate(value)]
        if isinstance(value, str):
            return storable(re.sub(r"\$(\$?)\{(\w+)\}", lambda match: _variable(match, place), value))
        return value


def _variable(match: re.Match[str], place: tuple[str, ...]) -> str:
    if match[1]:
        return match[0][1:]
    if match[2] not in os.environ:
        raise BadFile(
            _("%(place)s: the environment variable %(name)s is not set.")
            % {"place": " › ".join(place), "name": match[2]}
        )
    return os.environ[match[2]]


def label(entry: Any, index: int) -> str:
    name = (entry.get("username") or entry.get("name")) if isinstance(entry, dict) else None
    return str(name if isinstance(name, str | int) else f"entry {index + 1}")[:80]


def write(document: dict[str, Any] | list[Any]) -> str:
    """YAML that `read` turns back into the same document."""
    plain = re.sub(r"\$\{(?=\w+\})", "$${", json.dumps(document, default=as_plain))
    return yaml.safe_dump(json.loads(plain), allow_unicode=True, sort_keys=False)


def as_plain(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "isoformat") else float(value)
