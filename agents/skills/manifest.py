"""Reading SKILL.md in every dialect, as people really write it. A flaw is a warning, never an exception."""

import functools
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import yaml
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.text import split_list, storable

FILE_NAME = "SKILL.md"
MAX_BYTES = 512 * 1024
MAX_NAME, MAX_DESCRIPTION, MAX_FRONTMATTER = 64, 1024, 32 * 1024
NO_DESCRIPTION = _("It has no description, so its first words stand in for one.")
SWITCHED_OFF = _("It is switched off.")

_MAX_BRACKETS = 200
_DIALECTS = ("mozi", "nanobot", "octobot", "openclaw", "clawdbot", "clawdis", "moltbot")
_OPENING = re.compile(r"\s*(?:<!--.*?-->\s*)?-{3,}[ \t]*\n", re.DOTALL)
_CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*[:：]", re.MULTILINE)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]")


@dataclass(frozen=True)
class Needs:
    systems: tuple[str, ...] = ()  # any one of them
    programs: tuple[str, ...] = ()
    any_program: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # OpenClaw's own


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str = ""
    body: str = ""
    keywords: str = ""
    always: bool = False
    priority: float = 0
    needs: Needs = Needs()
    problem: StrOrPromise = ""  # why it cannot be used anywhere
    warnings: tuple[StrOrPromise, ...] = ()


def is_manifest(file_name: str) -> bool:
    return file_name.lower() == FILE_NAME.lower()


def read(data: bytes, folder: str) -> Manifest:
    if len(data) > MAX_BYTES:
        return unreadable(folder, f"> {MAX_BYTES >> 10} KB")
    try:
        return parse(decode(data), folder)
    except DocumentError as error:
        return unreadable(folder, str(error))


def unreadable(folder: str, cause: str) -> Manifest:
    return Manifest(_line(folder), problem=format_lazy(_("SKILL.md cannot be read: {cause}."), cause=cause))


@functools.lru_cache(maxsize=4096)
def parse(text: str, folder: str) -> Manifest:
    warnings: list[StrOrPromise] = []
    head, body = split(text, warnings)
    fields = _fields(head, warnings)
    metadata = _mapping(fields.get("metadata"))
    # The first place that gives a value wins.
    places = [*(_mapping(metadata.get(dialect)) for dialect in _DIALECTS), metadata, fields]
    places = [
        inner for p in places for inner in (_mapping(p.get("requires")), _mapping(p.get("eligibility")), p)
    ]

    def value(*keys: str) -> Any:
        return next((place[key] for place in places for key in keys if place.get(key)), "")

    name = _line(fields.get("name")) or _line(folder)
    if len(name) > MAX_NAME:
        warnings.append(format_lazy(_("The name was cut to {count} characters."), count=MAX_NAME))
    if not (description := _line(fields.get("description"))):
        description = _line(fields.get("title")) or _opening_words(body)
        warnings.append(NO_DESCRIPTION)
    if len(description) > MAX_DESCRIPTION:
        warnings.append(
            format_lazy(_("The description was cut to {count} characters."), count=MAX_DESCRIPTION)
        )
    priority = _line(value("priority")) or "0"
    if not re.fullmatch(r"[-+]?[0-9]{1,9}(\.[0-9]+)?", priority):
        priority = "0"
        warnings.append(_("The priority is not a number, and counts as 0."))
    problem: StrOrPromise = ""
    if _is_no(value("enabled")):
        problem = SWITCHED_OFF
    elif not body and not fields.get("description"):
        problem = _("It is empty.")
    return Manifest(
        name=name[:MAX_NAME].strip(),
        description=description[:MAX_DESCRIPTION],
        body=body,
        keywords=" ".join((_line(fields.get("title")), *_names(value("tags")))),
        always=_line(value("always")).lower() in ("true", "yes", "on", "1"),
        priority=float(priority),
        needs=Needs(
            systems=_names(value("os")),
            programs=_names(value("bins", "binaries")),
            any_program=_names(value("anybins")),
            variables=tuple(dict.fromkeys(_names(value("env")) + _names(value("envvars")))),
            settings=_names(next((p["config"] for p in places[::3] if p.get("config")), "")),
        ),
        problem=problem,
        warnings=tuple(warnings),
    )


def split(text: str, warnings: list[StrOrPromise]) -> tuple[str, str]:
    """The frontmatter and the body."""
    text = _CONTROL.sub("", text.replace("\r\n", "\n"))
    if not (opening := _OPENING.match(text)):
        return "", text.strip()
    rest = text[opening.end() :]
    if closing := _CLOSING.search(rest):
        head, body = rest[: closing.start()], rest[closing.end() :]
    else:
        head, _blank, body = rest.partition("\n\n")
        warnings.append(_("The frontmatter has no closing ---, so it ends at the first empty line."))
    if len(head) > MAX_FRONTMATTER:
        warnings.append(
            format_lazy(_("Only the first {size} KB of frontmatter is read."), size=MAX_FRONTMATTER >> 10)
        )
    return textwrap.dedent(head[:MAX_FRONTMATTER].expandtabs(2)), body.strip()


def _yaml(text: str) -> Any:
    """Every scalar stays text, so that `1.10`, `no` and dates are as they were typed. None if it is not YAML."""
    if text.count("[") + text.count("{") > _MAX_BRACKETS:  # the scanner's time grows with their square
        return None
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError, RecursionError, ValueError, OverflowError:
        return None


def _fields(head: str, warnings: list[StrOrPromise]) -> dict[str, Any]:
    pieces = _KEY.split(head)[1:]
    raw = {key.lower(): text for key, text in zip(pieces[::2], pieces[1::2], strict=True)}
    if isinstance(whole := _yaml(head), dict) and raw.keys() <= _mapping(whole).keys():
        fields = _mapping(whole)
    else:
        fields = {key: _field(key, text, warnings) for key, text in raw.items()}
    # To YAML, "issue #12" ends in a comment and "[beta]" is a list.
    if (typed := raw.get("description", "").strip()) and typed[0] not in "\"'>|#":
        fields["description"] = re.split(r"\n(?:#|[^\s:]+:)", typed)[0]
    return fields


def _field(key: str, text: str, warnings: list[StrOrPromise]) -> Any:
    if isinstance(parsed := _yaml(f"field: {text}"), dict) and len(parsed) == 1:
        return parsed["field"]
    text = text.strip()
    if text.startswith("{"):
        unclosed = text.rstrip("} \n")
        if isinstance(parsed := _yaml(unclosed + "}" * (unclosed.count("{") - unclosed.count("}"))), dict):
            warnings.append(format_lazy(_("The braces of “{field}” do not match."), field=key[:40]))
            return parsed
    warnings.append(
        format_lazy(_("“{field}” is not valid YAML, and was read as plain text."), field=key[:40])
    )
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _mapping(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _yaml(value)
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _line(value: Any) -> str:
    if not isinstance(value, str):
        return ""
    # JSON writes an emoji as two escapes, which YAML leaves apart.
    joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(storable(joined).split())


def _is_no(value: Any) -> bool:
    return _line(value).lower() in ("false", "no", "off", "0")


def _names(value: Any) -> tuple[str, ...]:
    """From a list, a separated string, or entries with a name and perhaps `required: false`."""
    if isinstance(value, dict):
        value = [{"name": name, **_mapping(details)} for name, details in value.items()]
    items = split_list(value, at_spaces=True) if isinstance(value, str) else value
    named = (
        item if not isinstance(item, dict) else "" if _is_no(item.get("required")) else item.get("name")
        for item in items[:50]
    )
    return tuple(name[:100] for name in map(_line, named) if name)


def _opening_words(body: str) -> str:
    lines = [line for line in body[:4000].splitlines() if re.search(r"\w", line) and not line.startswith("`")]
    prose = [line for line in lines if not line.startswith("#")]
    return _line((prose or lines or [""])[0].lstrip("#>*- "))[:200]
