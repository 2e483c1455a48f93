"""What the bots app tells plugins and the apps above it."""

from agents.models import Message
from tools.hooks import hookspec, manager


class Hooks:
    @hookspec
    def delivery_failed(self, message: Message, reason: str) -> None:
        """This message will not reach its chat unless it is resent. Called in the transaction that gives it up."""

    @hookspec
    def delivery_succeeded(self, message: Message) -> None:
        """The platform has accepted the whole message. Called in the transaction that records it."""


manager.add_hookspecs(Hooks)
hooks = manager.hook
