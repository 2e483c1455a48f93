"""Bots on emulated platforms, in one real server."""

import logging
from contextlib import ExitStack, contextmanager

from tests.bench.support.meter import installed
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.feishu import Feishu
from tests.support.platforms.qq import QQ

SENDERS = ["li", "wang", "eve", "chen"]  # who take turns, to stay within the rates of one chat
REACTING = (Feishu, DingTalk, QQ)


@contextmanager
def bots_on(kinds, crowd=()):
    logging.disable(logging.WARNING)  # the emulators' libraries log every command
    with ExitStack() as stack:
        platforms, bots = [stack.enter_context(kind()) for kind in kinds], []
        for number, platform in enumerate(platforms):
            platform.bot_name = f"bot{number}"
            names = SENDERS + list(crowd if isinstance(platform, REACTING) else ())
            bot = {"name": platform.bot_name, "agent": "mozi", "platform": platform.platform}
            bots.append(bot | platform.settings | {"allow_from": [platform.sender_id(n) for n in names]})
        installation = stack.enter_context(installed(bots=bots))
        for platform in platforms:
            platform.site_url = installation.url
        yield installation, platforms
        assert not [rule for platform in platforms for rule in platform.violations]


def answers(platforms, ending="word199"):
    shown = (shown for platform in platforms for shown in platform.shown if not shown.streaming)
    return sum(ending in (one.file[1].decode() if one.file else one.text) for one in shown)
