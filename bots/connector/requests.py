"""What a web process does for a bot that may be connected elsewhere: its callbacks, and its test."""

import asyncio
import logging

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from bots.connector import status
from bots.connector.link import passing_adapter
from bots.models import Bot, Connection
from bots.models.bot import platform_bots
from bots.platforms.errors import PlatformError
from tools import runtime
from tools.redaction import redact

log = logging.getLogger(__name__)

MAX_CALLBACK_BYTES = 1024 * 1024
CHECK_SECONDS = 40
RECONNECT_SECONDS = 5


@csrf_exempt
@login_not_required
def callback(request: HttpRequest, name: str) -> HttpResponse:
    bot = next((bot for bot in platform_bots().values() if bot.name == name), None)
    if not (bot and bot.enabled and bot.declared and bot.declared.callback):
        return HttpResponseNotFound()
    if len(request.body) > MAX_CALLBACK_BYTES:
        return HttpResponse(status=413)

    async def answer() -> HttpResponse:
        async with passing_adapter(bot) as adapter:
            return await adapter.callback(request)

    return runtime.wait_for(answer())


async def check(bot: Bot) -> list[str]:
    """What is wrong with a bot's credentials or permissions."""
    if bot.declared and bot.declared.exclusive and (live := await _live_problems(bot)) is not None:
        return live
    try:
        async with asyncio.timeout(CHECK_SECONDS), passing_adapter(bot) as adapter:
            problems = await adapter.check()
    except (PlatformError, ImportError) as error:
        problems = [str(error)]
    except TimeoutError:
        problems = [_("The platform did not answer in time.")]
    return [redact(problem) for problem in problems]


async def _live_problems(bot: Bot) -> list[str] | None:
    """None if no process has the bot. One that has just been edited gets a moment to reconnect."""
    for _look in range(RECONNECT_SECONDS * 10):
        connection = await runtime.db(status.current, bot)
        match connection.status:
            case Connection.Status.OFF:
                return None
            case Connection.Status.ONLINE:
                return []
            case Connection.Status.WAITING:
                return [connection.instructions]
        await asyncio.sleep(0.1)
    is_down = connection.status == Connection.Status.DOWN
    return [connection.error if is_down else _("The platform did not answer in time.")]
