"""Reading the file of `mozi apply`: YAML or JSON, with ${VARIABLES}."""

import json
import os
import re
from typing import Any

import yaml

from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.text import storable

MAX_BYTES = 20 * 2**20
MAX_VALUES = 1_000_000
MAX_DEPTH = 32

_SLIPS = {
    r" *\t": "is indented with a tab: use spaces",
    r"[ -]*(\w+:)?[\xa0\u3000]": "has a non-breaking or full-width space: retype it as a plain one",
    r"[ -]*\w+：": "has a full-width colon: use “: ”",
    "```": "is a Markdown fence: remove both fences",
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
                    problem=f"“{key.value}” is given twice", problem_mark=key.start_mark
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
        raise BadFile(f"The file is larger than {MAX_BYTES >> 20} MB.")
    try:
        text = decode(data)
        document = json.loads(text) if re.match(r'\s*\{\s*"', text) else yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        raise BadFile(_syntax_problem(error, text)) from None
    except (DocumentError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise BadFile(f"The file cannot be read: {error}.") from None
    if document is None:
        raise BadFile("The file is empty.")
    if not isinstance(document, dict):
        raise BadFile("The file must hold sections, such as providers: and agents:.")
    return dict(Expansion().expand(document, ()))


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    # Not str(error): that quotes the line, which may hold a secret.
    last = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = f"Line {last}: {error.problem}."
    # The parser often notices a slip only on the next line.
    for number, line in list(enumerate(text.split("\n", last)[:last], 1))[-2:]:
        for pattern, slip in _SLIPS.items():
            if re.match(pattern, line):
                return f"{problem} Line {number} {slip}."
    return problem


class Expansion:
    """Fills in variables, and counts values, because YAML's aliases can make a small file enormous."""

    def __init__(self) -> None:
        self._values = 0

    def expand(self, value: Any, place: tuple[str, ...]) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise BadFile(
                f"The file has more than {MAX_VALUES:,} values, or is nested more than {MAX_DEPTH} deep."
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
        raise BadFile(f"{' › '.join(place)}: the environment variable {match[2]} is not set.")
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
