"""Model fields that are encrypted in the database and write-only in forms."""

import base64
import functools
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django import forms
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from tools.redaction import remember

REMOVE = "-"


class WrongKey(ImproperlyConfigured):
    def __init__(self) -> None:
        super().__init__(
            "A stored secret was encrypted with another key. "
            "Put back the original secret.key in MOZI_HOME, or set MOZI_SECRET_KEY to it."
        )


@functools.cache
def _cipher(secret_key: str) -> Fernet:
    digest = salted_hmac("mozi.secrets", "", secret=secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(digest))


class SecretInput(forms.Textarea):
    """Never shows what is stored. A text area, so that a pasted private key keeps its lines."""

    def format_value(self, value: Any) -> str:
        return ""

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        hint = _("Stored. Leave empty to keep it, or type - to remove it.") if value else ""
        extra = {"placeholder": hint, "autocomplete": "off", "spellcheck": "false", "rows": 2}
        return super().get_context(name, value, {**(attrs or {}), **extra})


class SecretFormField(forms.CharField):
    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class SecretField(models.Field[Any, Any]):
    """Secret text."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "blank": True})

    def get_internal_type(self) -> str:
        return "TextField"

    def to_python(self, value: Any) -> Any:
        return str(value or "").strip()

    def get_prep_value(self, value: Any) -> str:
        if not (value := self.to_python(value)):
            return ""
        remember(value)
        return _cipher(settings.SECRET_KEY).encrypt(json.dumps(value).encode()).decode()

    def from_db_value(self, value: str | None, *_args: object) -> Any:
        if not value:
            return self.to_python(None)
        try:
            secret = json.loads(_cipher(settings.SECRET_KEY).decrypt(value))
        except InvalidToken:
            raise WrongKey from None
        remember(secret)
        return secret

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        return super().formfield(**{"widget": SecretInput, **kwargs, "form_class": SecretFormField})

    def save_form_data(self, instance: models.Model, data: Any) -> None:
        if data:
            setattr(instance, self.name, self.get_default() if data == REMOVE else data)


class SecretMapField(SecretField):
    """A secret JSON object, such as headers or environment variables."""

    def get_default(self) -> dict[str, Any]:
        return {}

    def to_python(self, value: Any) -> Any:
        try:
            value = json.loads(value) if value and isinstance(value, str) else value or {}
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise ValidationError(_('Write a JSON object, such as {"name": "value"}.'), code="invalid")
        return value
