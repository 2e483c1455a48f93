from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.models import Agent, Chat
from agents.models.provider import validate_name
from tools import configuration

WEBCHAT = "webchat"


class Bot(models.Model):
    """An agent's presence on one platform."""

    name = models.CharField(_("name"), max_length=64, unique=True, validators=[validate_name])
    agent = models.ForeignKey(Agent, models.PROTECT, verbose_name=_("agent"), related_name="bots")
    platform = models.CharField(_("platform"), max_length=20, choices=[(WEBCHAT, "WebChat")], default=WEBCHAT)
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("bot")
        verbose_name_plural = _("bots")

    def __str__(self) -> str:
        return self.name


class Route(models.Model):
    """How to reach a chat: through which bot, and under which id on its platform."""

    chat = models.OneToOneField(Chat, models.CASCADE, primary_key=True, related_name="route")
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="routes")
    external_id = models.CharField(max_length=320)

    class Meta:
        default_permissions = ()

    @classmethod
    def open(cls, bot: Bot, external_id: str, **chat_fields: object) -> Chat:
        chat, created = Chat.objects.get_or_create(address=f"{bot.pk}:{external_id}", defaults=chat_fields)
        if created:
            cls.objects.create(chat=chat, bot=bot, external_id=external_id)
        return chat


configuration.watch(Bot)
