"""Wake-ups for the connector. A lost one costs a moment: the connector also looks in the database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from channels.layers import get_channel_layer

from agents import live

CONNECTORS = "connectors"


def bot_group(bot_id: int) -> str:
    return f"bot.{bot_id}"


def wake_connectors() -> None:
    live.send_on_commit(CONNECTORS, {"type": "look"})


def wake_outbox(bot_id: int, chat_id: int) -> None:
    live.send_on_commit(bot_group(bot_id), {"type": "bot.outbound", "chat": chat_id})


def look_now() -> None:
    """The same as `wake_connectors`, from the loop."""
    live.send(CONNECTORS, {"type": "look"})


@asynccontextmanager
async def subscribed(group: str) -> AsyncIterator[str]:
    """The name of a new channel that receives what is sent to this group.

    Leave it by cancelling a `receive`: only then does the Redis layer let go of the channel itself.
    """
    layer = get_channel_layer()
    channel = await layer.new_channel()
    await layer.group_add(group, channel)
    try:
        yield channel
    finally:
        await layer.group_discard(group, channel)
