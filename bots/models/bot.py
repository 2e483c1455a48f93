import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models import Agent, Chat, ChatModel, Person
from agents.models.provider import validate_name
from bots.platforms.declaration import Field, Platform
from bots.platforms.registry import PLATFORMS, WEBCHAT, platform_choices
from bots.platforms.values import clean_value
from tools import configuration, rows
from tools.secrets import SecretField, SecretMapField

_HAN = re.compile("[\u4e00-\u9fff]")
_CHAT = rows.Select(Chat, "address = %s")


class Bot(models.Model):
    """An agent's presence on one platform."""

    class Access(models.TextChoices):
        REQUEST = "request", _("On request, and people who have linked their account")
        LISTED = "listed", _("Only listed and admitted senders")
        ORGANISATION = "organisation", _("Anyone in the organisation")

    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    agent = models.ForeignKey(Agent, models.PROTECT, verbose_name=_("agent"), related_name="bots")
    platform = models.CharField(_("platform"), max_length=20, choices=platform_choices, default=WEBCHAT)
    enabled = models.BooleanField(_("enabled"), default=True)
    options = models.JSONField(default=dict, blank=True, editable=False)
    secrets = SecretMapField(editable=False)
    access = models.CharField(_("who may talk"), max_length=12, choices=Access, default=Access.REQUEST.value)
    allow_from = models.TextField(
        _("listed senders"),
        blank=True,
        help_text=_(
            "One platform id on each line. They may use the agent at once, with no account or group."
        ),
    )
    language = models.CharField(
        _("language"),
        max_length=10,
        blank=True,
        choices=settings.LANGUAGES,
        help_text=_("Of Mozi's own notices. Empty means the language in which each person writes."),
    )
    tool_hints = models.BooleanField(
        _("tool hints"), default=False, help_text=_("Name each tool in the chat as the agent uses it.")
    )
    transcription_model = models.ForeignKey(
        ChatModel,
        models.SET_NULL,
        verbose_name=_("transcription model"),
        null=True,
        blank=True,
        related_name="+",
        help_text=_("For voice messages that the platform does not transcribe, such as whisper-1."),
    )

    class Meta:
        verbose_name = _("bot")
        verbose_name_plural = _("bots")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        problems: dict[str, Any] = {f.name: _("This field is required.") for f in self.missing}
        if (declared := self.declared) and self.access == self.Access.ORGANISATION and not declared.vouches:
            problems["access"] = _("This platform does not say who belongs to your organisation.")
        if "*" in self.listed:
            problems["allow_from"] = _("List each sender's id. There is no wildcard.")
        if declared and self.enabled and self.account:
            others = Bot.objects.filter(platform=self.platform, enabled=True).exclude(pk=self.pk)
            if twin := next((bot for bot in others if bot.account == self.account), None):
                problems[declared.account] = _("The bot “%s” already uses this account.") % twin
        if self.pk and self.routes.exists() and Bot.objects.get(pk=self.pk).platform != self.platform:
            problems["platform"] = _("This bot has chats on its platform. Add a new bot for another one.")
        if problems:
            raise ValidationError(problems)

    @property
    def declared(self) -> Platform | None:
        return PLATFORMS.get(self.platform)

    @property
    def declared_fields(self) -> list[Field]:
        return list(self.declared.fields) if self.declared else []

    @property
    def values(self) -> dict[str, Any]:
        """Every setting that the platform declares."""
        stored = self.options | self.secrets
        return {field.name: stored.get(field.name, field.default) for field in self.declared_fields}

    @property
    def missing(self) -> list[Field]:
        return [field for field in self.declared_fields if field.required and not self.values[field.name]]

    @property
    def account(self) -> str:
        return str(self.values.get(self.declared.account, "")) if self.declared else ""

    def configure(self, given: Mapping[str, Any]) -> None:
        """Set the platform's settings. Those left out keep their values."""
        values = self.values | {
            f.name: clean_value(f, given[f.name]) for f in self.declared_fields if f.name in given
        }
        chosen = [field for field in self.declared_fields if values[field.name] != field.default]
        self.options = {field.name: values[field.name] for field in chosen if not field.secret}
        self.secrets = {field.name: values[field.name] for field in chosen if field.secret}

    def language_for(self, person: Person | None, text: str = "", known: str = "") -> str:
        """The language of Mozi's own notices. Platforms do not say which one a sender reads."""
        chosen = (person.language if person else "") or self.language
        return chosen or ("zh-hans" if _HAN.search(text[:500]) else known or settings.LANGUAGE_CODE)

    @property
    def listed(self) -> list[str]:
        return [name for name in re.split(r"[\s,;，；、]+", self.allow_from) if name]

    @cached_property
    def listed_set(self) -> frozenset[str]:
        # Addresses are typed in any case, and phone numbers with a plus; other ids are exact.
        return frozenset(n.lower() if "@" in n else n.removeprefix("+") for n in self.listed) | set(
            self.listed
        )


@configuration.cached
def platform_bots() -> dict[int, Bot]:
    """Every bot but those of WebChat, enabled or not."""
    bots = Bot.objects.filter(platform__in=PLATFORMS).select_related("transcription_model__provider")
    return {bot.pk: bot for bot in bots}


class Route(models.Model):
    """How to reach a chat: through which bot, and under which id on its platform."""

    chat = models.OneToOneField(Chat, models.CASCADE, primary_key=True, related_name="route")
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="routes")
    external_id = models.CharField(max_length=320)

    class Meta:
        default_permissions = ()

    @staticmethod
    def address_of(bot: Bot, external_id: str) -> str:
        return f"{bot.pk}:{external_id}"

    @classmethod
    def find(cls, bot: Bot, external_id: str) -> Chat | None:
        return _CHAT.first(cls.address_of(bot, external_id))

    @classmethod
    def open(cls, bot: Bot, external_id: str, **chat_fields: object) -> Chat:
        if known := cls.find(bot, external_id):
            return known
        chat, created = Chat.objects.get_or_create(
            address=cls.address_of(bot, external_id), defaults=chat_fields
        )
        if created:
            cls.objects.create(chat=chat, bot=bot, external_id=external_id)
        return chat


class Connection(models.Model):
    """Which process has a bot, and how its connection is doing. Writing it ends no configuration cache."""

    class Status(models.TextChoices):
        OFF = "off", _("Not connected")
        CONNECTING = "connecting", _("Connecting")
        WAITING = "waiting", _("Waiting for an admin")
        ONLINE = "online", _("Online")
        DOWN = "down", _("Down")

    bot = models.OneToOneField(Bot, models.CASCADE, primary_key=True, related_name="connection")
    process = models.UUIDField(null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.OFF.value)
    instructions = SecretField()  # may hold a pairing code
    qr = SecretField()
    error = models.TextField(blank=True)
    error_at = models.DateTimeField(null=True)
    down_since = models.DateTimeField(null=True)
    alerted = models.BooleanField(default=False)
    account = models.TextField(blank=True)  # whose `state` it is
    state = SecretField()  # the adapter's own JSON
    action = models.JSONField(null=True)  # an admin's request, until the adapter takes it

    class Meta:
        default_permissions = ()


class ApiUse(models.Model):
    """How many calls a bot made to its platform on one day. Some plans have a monthly allowance."""

    bot = models.ForeignKey(Bot, models.CASCADE, related_name="api_use")
    day = models.DateField()
    calls = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["bot", "day"], name="one_count_per_day")]


configuration.watch(Bot)
