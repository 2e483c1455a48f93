"""Which bots this process has, and what a lost wake-up left waiting for them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q

from agents.models import Process
from agents.turns import lease
from bots.models import Bot, Connection, Delivery, Inbound
from bots.models.bot import platform_bots

Status = Connection.Status


@dataclass
class Findings:
    ours: dict[int, Bot] = field(default_factory=dict)
    elsewhere: bool = False  # another process has a bot, and might die
    signals: list[tuple[int, dict[str, Any]]] = field(default_factory=list)


def look(ready: Collection[int]) -> Findings:
    """Claim every enabled bot that no live process has. `ready` are those whose consumers can take signals."""
    found, wanted = Findings(), {pk: bot for pk, bot in platform_bots().items() if bot.enabled}
    if not wanted:
        return found
    rows = {pk: rest for pk, *rest in Connection.objects.values_list("pk", "process", "action")}
    alive = None
    for pk, bot in wanted.items():
        holder, action = rows.get(pk, (None, None))
        if holder != lease.PROCESS_ID:
            alive = set(Process.alive().values_list("pk", flat=True)) if alive is None else alive
            if holder in alive or not _claim(pk):
                found.elsewhere = True
                continue
        found.ours[pk] = bot
        if action and pk in ready and Connection.objects.filter(pk=pk, action=action).update(action=None):
            found.signals.append((pk, {"type": "bot.action", "action": action}))
    unread = Inbound.objects.filter(state=Inbound.State.RECEIVED).values_list("bot", "chat_key").distinct()
    unsent = Delivery.objects.filter(state=Delivery.State.PENDING).values_list("bot", "chat").distinct()
    found.signals += [(pk, {"type": "bot.inbound", "chat": chat}) for pk, chat in unread if pk in ready]
    found.signals += [(pk, {"type": "bot.outbound", "chat": chat}) for pk, chat in unsent if pk in ready]
    return found


def _claim(bot_id: int) -> bool:
    Connection.objects.get_or_create(bot_id=bot_id)
    free = Connection.objects.filter(Q(process=None) | ~Q(process__in=Process.alive()), bot=bot_id)
    return bool(free.update(process=lease.PROCESS_ID, status=Status.CONNECTING, instructions="", qr=""))


def release(bot_id: int, *, keep: bool = False) -> None:
    """The bot's consumer has stopped. With `keep`, another is about to start here."""
    Connection.objects.filter(bot=bot_id, process=lease.PROCESS_ID).update(
        process=lease.PROCESS_ID if keep else None,
        status=Status.CONNECTING if keep else Status.OFF,
        instructions="",
        qr="",
        down_since=None,
    )
