"""One value of the apply file, named by a path such as providers.lab.models.big.input_price."""

import json
from collections.abc import Iterable
from typing import Any

import yaml
from django.db import models, transaction
from django.utils.translation import gettext as _

from mozi_site import apply_file
from mozi_site.apply import apply, export, sections
from mozi_site.apply_file import BadFile
from tools.apply import Section
from tools.secrets import SecretField


def _take(path: str, names: Iterable[str]) -> tuple[str, str]:
    """The name that the path starts with, and the rest. A name may hold dots, so the longest wins."""
    known = list(dict.fromkeys(names))
    if not (fitting := [name for name in known if f"{path}.".startswith(f"{name}.")]):
        words = _("There is no “%(name)s” here. There is: %(names)s.")
        raise BadFile(words % {"name": path.partition(".")[0], "names": ", ".join(known[:50]) or "-"})
    name = max(fitting, key=len)
    return name, path[len(name) + 1 :]


def _entry(section: Section[Any], path: str) -> tuple[Any, str]:
    named = [(str(section.dump(row).get(section.key)), row) for row in section.rows()]
    name, rest = _take(path, (name for name, _row in named))
    if len(rows := [row for each, row in named if each == name]) > 1:
        raise BadFile(
            _("Several entries are named “%(name)s”. Use mozi export and mozi apply.") % {"name": name}
        )
    return rows[0], rest


def _children(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(item.get("id")): item for item in value if isinstance(item, dict)}
    return value if isinstance(value, dict) else {}


def read(path: str) -> Any:
    if not path:
        return export()
    name, path = _take(path, known := sections())
    section = known[name]
    if not path:
        return [section.dump(row) for row in section.rows()]
    row, path = _entry(section, path)
    value: Any = section.dump(row)
    fields = {name: section.model._meta.get_field(name) for name in section.fields}
    secrets = {*section.dump(row, secrets=True)} - {*value}
    secrets |= {name for name, field in fields.items() if isinstance(field, SecretField)}
    if path.partition(".")[0] in secrets:
        raise BadFile(_("A secret can be set, but not read."))
    if path:  # an entry leaves out what is at its default
        value = (
            dict.fromkeys(section.extra) | {name: _default(field) for name, field in fields.items()} | value
        )
    while path:
        name, path = _take(path, _children(value))
        value = _children(value)[name]
    return value


def _default(field: Any) -> Any:
    return [] if field.many_to_many else field.get_default()


@transaction.atomic
def change(path: str, text: str) -> list[str]:
    name, path = _take(path, known := sections())
    section = known[name]
    row, path = _entry(section, path)
    field, _dot, inner = path.partition(".")
    if not field:
        raise BadFile(_("Name a field too, as in agents.mozi.model."))
    entry = plain(section.dump(row))
    if inner:
        entry[field] = _with(section.dump(row, secrets=True).get(field), inner, _parse(text))
    else:
        entry[field] = text if _is_text(section, field) and text != "null" else _parse(text)
    if section.find(entry).pk != row.pk:
        raise BadFile(_("That field identifies the entry. Change it in the admin."))
    return apply({name: [entry]})


def _is_text(section: Section[Any], name: str) -> bool:
    if name not in section.fields:
        return name == "password"
    field = section.model._meta.get_field(name)
    return type(field) is SecretField or (
        isinstance(field, models.CharField | models.TextField) and not isinstance(field, SecretField)
    )


def _with(value: Any, path: str, new: Any) -> Any:
    """The value, with the new one at this path inside it."""
    if not path:
        return new
    if isinstance(value, list):
        name, path = _take(path, children := _children(value))
        return [_with(item, path, new) if item is children[name] else item for item in value]
    name, _dot, path = path.partition(".")
    changed = _children(value) | {name: _with(_children(value).get(name), path, new)}
    # In a listed entry, null means the default, as it does at the top; in a map it removes the key.
    return {key: item for key, item in changed.items() if item is not None or "id" in changed}


def _parse(text: str) -> Any:
    try:
        value = yaml.load(text, apply_file.Loader)
    except yaml.YAMLError, RecursionError:
        if text.startswith(("[", "{")):
            raise BadFile(_("Write a list as [a, b], and a map as {a: b}.")) from None
        return text
    is_literal = text.startswith(("[", "{")) or json.dumps(value, default=str) == text
    return value if is_literal or isinstance(value, float) else text


def plain(value: Any) -> Any:
    """With numbers and dates as JSON has them."""
    return json.loads(json.dumps(value, default=apply_file.as_plain))
