"""Wake-ups for the connector. A lost one costs a moment: the connector also looks in the database."""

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
