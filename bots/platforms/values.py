"""Reads a platform's setting as it was typed in the admin, the apply file or the environment."""

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from bots.platforms.declaration import Field

_BOOLEANS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def clean_value(field: Field, value: Any) -> str | int | bool:
    if value is None or not (text := str(value).strip()):
        return field.default
    if isinstance(field.default, bool):
        if text.lower() not in _BOOLEANS:
            raise ValidationError({field.name: _("Expected true or false.")})
        return _BOOLEANS[text.lower()]
    if isinstance(field.default, int):
        if not text.isdecimal() or len(text) > 18:
            raise ValidationError({field.name: _("Expected a whole number.")})
        return int(text)
    if not isinstance(value, str | int) or isinstance(value, bool) or not text.isprintable():
        raise ValidationError({field.name: _("Expected one line of text. Put the value in quotes.")})
    if field.choices:
        if text.lower() not in field.choices:
            raise ValidationError({field.name: _("Expected one of: %s.") % ", ".join(field.choices)})
        return text.lower()
    if field.schemes and not _is_url(text, field):
        raise ValidationError(
            {field.name: _("Expected an address that starts with %s://.") % field.schemes[0]}
        )
    return text.rstrip("/") if field.schemes else text


def _is_url(text: str, field: Field) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in field.schemes and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def api_url(default: str, help: Any = "", name: str = "api_url") -> Field:
    return Field(
        name, gettext_lazy("API address"), default, address=True, schemes=("https", "http"), help=help
    )


def streaming_cards(*, default: bool) -> Field:
    cost = gettext_lazy("Show an answer as it is written. Each update is one API call.")
    return Field("streaming", gettext_lazy("streaming cards"), default, help=cost)
