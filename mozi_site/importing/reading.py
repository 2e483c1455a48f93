"""Another program's files, as people leave them."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

import yaml
from django.utils.translation import gettext as _

from mozi_site import apply_file
from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.text import storable

MAX_BYTES = 500 * 2**20


class Unusable(Exception):
    """Why something cannot be carried over. It never quotes a secret."""


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unusable(
                _("%(path)s is larger than %(size)s MB.") % {"path": path, "size": MAX_BYTES >> 20}
            )
        return decode(path.read_bytes())
    except (OSError, DocumentError) as error:
        raise Unusable(
            _("%(path)s cannot be read: %(error)s.")
            % {"path": path, "error": getattr(error, "strerror", error)}
        ) from None


def document_of(path: Path) -> dict[str, Any]:
    """The object in a JSON, JSON5 or YAML file. An empty file holds an empty one."""
    text = text_of(path).strip()
    try:
        found = (
            yaml.load(text, apply_file.Loader)
            if path.suffix in (".yaml", ".yml")
            else apply_file.parse_json(text or "{}")
        )
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unusable(f"{path}, line {line}: {error.problem}.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise Unusable(_("%(path)s cannot be read: %(error)s.") % {"path": path, "error": error}) from None
    if not isinstance(found, dict | None):
        raise Unusable(_("%(path)s does not hold an object.") % {"path": path})
    return found or {}


def lines_of(path: Path) -> tuple[list[dict[str, Any]], int]:
    """The objects of a JSON Lines file, and how many lines held none."""
    found, damaged = [], 0
    for line in filter(str.strip, text_of(path).split("\n")):
        try:
            value = json.loads(line)
        except ValueError, RecursionError:
            value = None
        if isinstance(value, dict):
            found.append(value)
        else:
            damaged += 1
    return found, damaged


def moment_of(value: Any, zone: tzinfo) -> datetime | None:
    """Milliseconds or seconds since 1970, or ISO 8601, which without an offset is in `zone`."""
    if value in (None, ""):
        return None
    try:
        if isinstance(value, int | float) or str(value).isdigit():
            number = float(value)  # ten digits would be milliseconds only in the spring of 1970
            return datetime.fromtimestamp(number if 1e9 <= number < 1e10 else number / 1000, UTC)
        found = datetime.fromisoformat(value)
        return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    except ValueError, TypeError, OverflowError, OSError:
        raise Unusable(_("“%(value)s” is not a time.") % {"value": str(value)[:40]}) from None


def folded(key: object) -> str:
    """apiKey, api_key and api-key are one name."""
    return re.sub("[-_ ]", "", str(key)).lower()


class Settings:
    """An object of settings that knows which were taken, so that the rest can be listed."""

    def __init__(self, values: Any, place: str = "", *, variables: bool = True) -> None:
        if not isinstance(values, dict | None):
            raise Unusable(_("%(place)s should be an object.") % {"place": place})
        self.place, self._variables = place, variables
        self._values = {folded(key): (str(key), value) for key, value in (values or {}).items()}
        self._parts: dict[str, Settings] = {}
        self._taken: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._values

    def names(self) -> list[str]:
        return [name for name, _value in self._values.values()]

    def take(self, *names: str) -> Any:
        """The first of these that has a value, with each ${VARIABLE} filled in."""
        self._taken.update(map(folded, names))
        given = (self._values[folded(name)][1] for name in names if name in self)
        value = next((value for value in given if value not in (None, "")), None)
        try:
            return (
                apply_file.Expansion().expand(value, (self._place_of(names[0]),))
                if self._variables
                else value
            )
        except apply_file.BadFile as error:
            raise Unusable(error) from None

    def text(self, *names: str) -> str:
        return "" if (value := self.take(*names)) is None else storable(str(value).strip())

    def flag(self, name: str, default: bool) -> bool:
        return (self.text(name) or str(default)).lower() in ("true", "yes", "on", "1")

    def has_part(self, name: str) -> bool:
        return name in self and isinstance(self._values[folded(name)][1], dict)

    def part(self, name: str) -> Settings:
        if (key := folded(name)) not in self._parts:
            values = self._values.get(key, ("", None))[1]
            self._parts[key] = Settings(values, self._place_of(name), variables=self._variables)
        return self._parts[key]

    def discard(self) -> None:
        self._taken.update(self._values)
        self._parts.clear()

    def untaken(self) -> Iterator[str]:
        for key, (name, value) in self._values.items():
            if key in self._parts:
                yield from self._parts[key].untaken()
            elif key not in self._taken and value not in (None, "", [], {}):
                yield self._place_of(name)

    def _place_of(self, name: str) -> str:
        return f"{self.place}.{name}".lstrip(".")
