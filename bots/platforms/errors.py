"""How an adapter says what went wrong. The text is shown to admins, and may be shown in the chat."""

import asyncio
from collections.abc import Awaitable, Callable

from django_stubs_ext import StrOrPromise

# What reading a frame of an unexpected shape raises. It would do so again, so such a frame is not asked for again.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
RETRY_SECONDS = (0.5, 2.0)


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


async def persistently[**P, T](call: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """A few quick tries, for a call that the outbox does not retry."""
    for pause in RETRY_SECONDS:
        try:
            return await call(*args, **kwargs)
        except Permanent:
            raise
        except PlatformError:
            await asyncio.sleep(pause)
    return await call(*args, **kwargs)
