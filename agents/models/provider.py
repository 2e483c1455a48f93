import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, cast
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.wires.presets import PRESETS, check_quirks, normalize_base_url, sees_images
from agents.wires.types import Endpoint, Target, Usage, Wire
from tools import configuration
from tools.secrets import SecretField, SecretMapField

validate_name = RegexValidator(
    r"^[\w][\w .-]*\Z", _("Use letters, digits, spaces, dots, hyphens and underscores.")
)


def preset_choices() -> list[tuple[str, StrOrPromise]]:
    return [(preset.id, _(preset.label)) for preset in PRESETS.values()]


class Provider(models.Model):
    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    preset = models.CharField(_("preset"), max_length=40, choices=preset_choices)
    api_key = SecretField(_("API key"))
    base_url = models.CharField(
        _("base URL"), max_length=500, blank=True, help_text=_("Empty means the preset's.")
    )
    wire = models.CharField(
        _("protocol"),
        max_length=20,
        blank=True,
        choices=[
            ("chat", "OpenAI chat completions"),
            ("responses", "OpenAI Responses"),
            ("anthropic", "Anthropic"),
        ],
        help_text=_("Empty means the preset's."),
    )
    headers = SecretMapField(_("extra headers"), help_text=_("A JSON object, sent with every request."))
    body = models.JSONField(
        _("extra body"), default=dict, blank=True, help_text=_("A JSON object, merged into every request.")
    )
    quirks = models.JSONField(
        _("quirks"),
        default=dict,
        blank=True,
        help_text=_("A JSON object of flags that override the preset's."),
    )

    max_calls = models.PositiveIntegerField(
        _("calls at once"),
        null=True,
        blank=True,
        help_text=_("Over all workers; the rest wait. Empty means no limit."),
    )

    class Meta:
        verbose_name = _("provider")
        verbose_name_plural = _("providers")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        # Keys are pasted with spaces, line breaks, quotes and zero-width characters.
        self.api_key = re.sub(r"^\s*Bearer\s|[\s\u200b\ufeff\"'“”]", "", self.api_key)
        if not self.api_key.isascii():
            raise ValidationError(
                {"api_key": _("A key has only Latin letters, digits and signs. Copy it again.")}
            )
        for field in ("body", "quirks"):
            setattr(self, field, getattr(self, field) or {})
            if not isinstance(getattr(self, field), dict):
                raise ValidationError({field: _('Write a JSON object, such as {"name": "value"}.')})
        if isinstance(self.headers, dict) and not all(
            re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII)
            for name, value in self.headers.items()
        ):
            raise ValidationError({"headers": _("A header is one line of Latin letters, digits and signs.")})
        try:
            check_quirks(self.quirks)
        except ValueError as error:
            raise ValidationError({"quirks": str(error)}) from None
        if self.preset in PRESETS:
            self._check_address()

    def _check_address(self) -> None:
        try:
            address = urlsplit(self.endpoint.base_url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid or "{" in address.netloc:
            raise ValidationError({"base_url": _("Give the API's address, such as https://example.com/v1.")})
        if address.password:
            raise ValidationError(
                {"base_url": _("Put the password in an extra header, where it is encrypted.")}
            )

    def add_default_model(self) -> None:
        if (name := PRESETS[self.preset].default_model) and not self.chat_models.exists():
            self.chat_models.create(name=name)

    @property
    def endpoint(self) -> Endpoint:
        preset = PRESETS[self.preset]
        wire = cast(Wire, self.wire or preset.wire)
        address = normalize_base_url(self.base_url, wire) if self.base_url else preset.base_url
        headers = (
            {name: str(value) for name, value in self.headers.items()}
            if isinstance(self.headers, dict)
            else {}
        )
        return Endpoint(self.name, self.preset, wire, address, self.api_key, headers, self.body, self.quirks)


class ChatModelManager(models.Manager["ChatModel"]):
    def get_by_natural_key(self, label: str) -> ChatModel:
        provider, _slash, name = label.partition("/")
        return self.get(provider__name=provider, name=name)


def _price(label: StrOrPromise, help_text: StrOrPromise = "") -> models.DecimalField[Any, Decimal | None]:
    at_least_zero = [MinValueValidator(0)]
    return models.DecimalField(
        label,
        max_digits=12,
        decimal_places=4,
        null=True,
        blank=True,
        validators=at_least_zero,
        help_text=help_text,
    )


class ChatModel(models.Model):
    provider = models.ForeignKey(
        Provider, models.CASCADE, verbose_name=_("provider"), related_name="chat_models"
    )
    name = models.CharField(_("model id"), max_length=200)
    context_window = models.PositiveIntegerField(
        _("context window"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1000)],
        help_text=_("In tokens. Empty means the preset's."),
    )
    vision = models.BooleanField(_("sees images"), null=True, blank=True)
    input_price = _price(_("input price"), _("Per million tokens."))
    cached_price = _price(_("cached input price"), _("Empty means the input price."))
    output_price = _price(_("output price"))

    objects = ChatModelManager()

    class Meta:
        verbose_name = _("model")
        verbose_name_plural = _("models")
        constraints = [models.UniqueConstraint(fields=["provider", "name"], name="one_model_per_name")]

    def __str__(self) -> str:
        return f"{self.provider.name}/{self.name}"

    @property
    def target(self) -> Target:
        preset = self.provider.preset
        window = self.context_window or PRESETS[preset].context_window or Target.context_window
        vision = sees_images(preset, self.name) if self.vision is None else self.vision
        return Target(self.provider.endpoint, self.name, window, vision)

    def cost(self, usage: Usage) -> Decimal | None:
        if self.input_price is None or self.output_price is None:
            return None
        cached_price = self.input_price if self.cached_price is None else self.cached_price
        fresh = (usage.input_tokens - usage.cached_tokens) * self.input_price
        return (
            fresh + usage.cached_tokens * cached_price + usage.output_tokens * self.output_price
        ) / 1_000_000


def label_of(typed: str, targets: Iterable[Target]) -> str:
    """The label of the model that someone means by `provider/id` or its id alone; empty if there is none."""
    return next((t.label for t in targets if typed.lower() in (t.label.lower(), t.model.lower())), "")


configuration.watch(Provider, ChatModel)
