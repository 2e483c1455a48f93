import logging
import os
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.models import Agent
from bots.models import Bot
from bots.platforms.registry import PLATFORMS
from tools.apply import Entry, Section, as_list, problem

log = logging.getLogger(__name__)


class Bots(Section[Bot]):
    name = "bots"
    model = Bot
    order = 40
    fields = ("agent", "platform", "enabled", "access", "language", "tool_hints", "transcription_model")
    extra = ("allow_from",)

    def apply(self, row: Bot, entry: Entry) -> None:
        platform = str(entry.get("platform") or row.platform).strip().lower()
        if "platform" in entry:  # first, because it says which other keys there are
            row.platform = platform
            row.clean_fields(exclude=[field.name for field in Bot._meta.fields if field.name != "platform"])
        own = [field.name for field in row.declared_fields]
        known = [self.key, *self.fields, *self.extra, *own]
        if unknown := [name for name in entry if name not in known]:
            raise problem(str(unknown[0]), _("Unknown field. The fields are: %s.") % ", ".join(known))
        row.configure(entry)
        super().apply(row, {name: value for name, value in entry.items() if name not in own})

    def assign(self, row: Bot, entry: Entry) -> None:
        super().assign(row, entry)
        row.access = row.access.replace("organization", Bot.Access.ORGANISATION)
        if "allow_from" in entry:
            senders = as_list("allow_from", entry["allow_from"])
            if not all(isinstance(sender, str | int) and not isinstance(sender, bool) for sender in senders):
                raise problem("allow_from", _("Expected text. Put the value in quotes."))
            row.allow_from = "\n".join(str(sender).strip() for sender in senders)

    def dump(self, row: Bot, *, secrets: bool = False) -> Entry:
        entry: dict[str, Any] = (
            super().dump(row, secrets=secrets) | row.options | (row.secrets if secrets else {})
        )
        return entry | ({"allow_from": row.listed} if row.listed else {})


def seed_from_environment() -> None:
    """Add a bot for each platform whose variables are set, until the installation has had one."""
    agent = Agent.objects.order_by("pk").first()
    if agent is None or Bot.objects.filter(platform__in=PLATFORMS).exists():
        return
    for platform in PLATFORMS.values():
        given = {f.name: value for f in platform.fields if (value := os.environ.get(f.variable, "").strip())}
        if not any(field.name in given for field in platform.fields if field.required):
            continue
        bot = Bot(name=f"{agent.name[:40]}-{platform.id}", agent=agent, platform=platform.id)
        try:
            bot.configure(given)
            bot.full_clean()
        except ValidationError as error:
            variables = {field.name: field.variable for field in platform.fields}
            for name, messages in error.message_dict.items():
                log.warning(
                    "No %s bot is added. %s: %s", platform.id, variables.get(name) or name, *messages[:1]
                )
        else:
            bot.save()
            log.info("Added the bot %s from the environment", bot)
