import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection, transaction
from django.utils import translation
from django.utils.translation import gettext as _

from agents import attachments
from agents.errors import Refused
from agents.slash import registry
from bots.terminal import files, folder, sessions
from bots.terminal.client import Client
from bots.terminal.oneshot import OneShot
from bots.terminal.text import harmless
from bots.terminal.themes import THEMES
from mozi_site import installation
from mozi_site.management.base import INTERRUPTED, BaseCommand, terminal_language
from mozi_site.server import embedded
from tools.status import Status
lazy from bots.terminal.interactive import Chat, Setting
lazy from mozi_site.doctor.examination import examine


class Command(BaseCommand):
    help = (
        "Chat with an agent that works in the current folder. With a message or piped input it prints "
        "only the answer, and exits. No server needs to be running."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("message", nargs="*", help="a request or a slash command; @PATH attaches a file")
        add("-i", "--interactive", action="store_true", help="stay in the chat after the message")
        add("-m", "--model", default="", help="one of the agent's models")
        earlier = parser.add_mutually_exclusive_group()
        earlier.add_argument(
            "-c",
            "--continue",
            dest="latest",
            action="store_true",
            help="carry on this folder's last conversation",
        )
        earlier.add_argument(
            "-s", "--session", default="", metavar="NAME", help="carry on or begin a named one"
        )
        add("--ask-for-approval", choices=sessions.POLICIES, help="what may run unasked")
        add("--bot", default="", help="a WebChat bot; by default the first that you may use")
        add("--user", default="", help="who you are; by default the only admin")
        add("--theme", choices=THEMES, help="the colours")
        add("--json", action="store_true", help="print the answer as JSON, with the conversation's id")

    def handle(self, *, message: list[str], interactive: bool, **options: Any) -> None:
        text = " ".join(message)
        interactive = interactive or (not text and sys.stdin.isatty())
        if interactive and not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise CommandError(_('An interactive chat needs a terminal. For one answer, run mozi chat "…".'))
        embedded.log_to_file_only()
        installation.prepare(under_servers=False)
        request = (text, ()) if interactive else _request(text)
        person = sessions.operator(options["user"])
        translation.activate(person.language or terminal_language())
        here = folder.lendable(Path.cwd())
        wished = {name: options[name] for name in ("bot", "session", "latest", "model")}
        with transaction.atomic():
            conversation = sessions.begin(
                person, sessions.Wish(here, policy=options["ask_for_approval"], **wished)
            )
        if not (here or interactive):
            self.stderr.write(_("This folder cannot be a workspace, so your own is used."), str)
        secretive = [name for name, command in registry.registered().items() if command.conceal]
        policy, finder = options["ask_for_approval"], embedded.Finder()

        async def converse() -> int:
            client = Client(person.pk, finder.address)
            try:
                if not interactive:
                    may_ask = (
                        policy in (None, "prompt", "on-request")
                        and sys.stdin.isatty()
                        and sys.stderr.isatty()
                    )
                    shot = OneShot(client, str(conversation.pk), may_ask=may_ask, as_json=options["json"])
                    return await shot.run(*request)

                setting = Setting(here, options["theme"], policy != "never", secretive, _doctor)
                await Chat(client, str(conversation.pk), setting).run(text)
                return 0
            finally:
                await client.close()

        try:
            code = asyncio.run(converse())
        except Refused as refusal:
            self.stderr.write(harmless(str(refusal)))
            code = 1
        except KeyboardInterrupt:
            code = INTERRUPTED
        sys.stdout.flush()
        finder.close()
        logging.shutdown()
        os._exit(code)  # as `start` does, and for the same reason


def _request(typed: str) -> tuple[str, Sequence[files.File]]:
    """Only what was typed can name files: piped text is anyone's."""
    named = [] if registry.parse(typed) else [files.load(name) for name in files.mentioned(typed)]
    piped = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(settings.MAX_UPLOAD_BYTES + 1)
    attachments.check_size(len(piped))
    content = files.as_text(piped)
    if content is None or len(typed) + len(content) > settings.MAX_MESSAGE_CHARACTERS - 2:
        named.append(("input" if content is None else "input.txt", piped))
    elif content.strip():
        typed = f"{typed}\n\n{content}".strip()
    if not (typed.strip() or named):
        raise CommandError(_("The message is empty."))
    return files.compose(typed, named)


def _doctor() -> list[Status]:
    try:
        return examine()
    finally:
        connection.close()
