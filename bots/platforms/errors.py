"""How an adapter says what went wrong. The text is shown to admins, and may be shown in the chat."""

from django_stubs_ext import StrOrPromise


class PlatformError(Exception):
    """It may work next time: it is retried with backoff, a limited number of times."""

    def __init__(self, text: StrOrPromise, code: int | str = 0) -> None:
        super().__init__(str(text))
        self.code = code


class Offline(PlatformError):
    """Nothing was sent, because the platform cannot be reached or the socket is down. It waits up to a day."""


class Throttled(PlatformError):
    """The platform asks us to slow down."""


class Unconfirmed(PlatformError):
    """The request left and no answer came. Without an idempotency key it is repeated only once."""


class Permanent(PlatformError):
    """Trying again cannot help. From `run`, such as a wrong secret, the next attempt is minutes later."""


class ChatGone(Permanent):
    """Nothing can be sent to this chat, as when the bot was removed from it."""


class BadFormat(Permanent):
    """This form of the message is refused. The outbox falls back to plain text, and then to a file."""


class WindowClosed(Permanent):
    """A reply is tried once more as an unprompted message; that is held for the chat's next message."""
