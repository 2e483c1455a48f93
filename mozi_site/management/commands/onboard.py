import sys
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import gettext as _

from agents.wires.connections import close_clients
from mozi_site import installation
from mozi_site.management.base import BaseCommand, port
from mozi_site.wizard.questions import Questions
from mozi_site.wizard.steps import Wizard
from tools import runtime


class Command(BaseCommand):
    help = (
        "Set Mozi up, step by step. It covers the admin account, a provider, platforms, memory and the port. "
        "Each step is saved as it ends, and running it again keeps whatever you do not change. Secrets are "
        "typed unseen, or read from MOZI_ADMIN_PASSWORD, from MOZI_API_KEY or the provider's own variable, "
        "and from each platform's variables."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add(
            "-y",
            "--no-input",
            "--yes",
            action="store_true",
            help="ask nothing, and fail if something is missing",
        )
        add("--admin", metavar="USERNAME", help="the admin's account")
        add("--provider", metavar="PRESET", type=str.lower, help="such as deepseek, ollama or custom-openai")
        add("--base-url", metavar="URL", help="the provider's address, if it is not the preset's")
        add("--model", help="the model's id, if it is not the preset's")
        add(
            "--platform",
            action="append",
            metavar="ID",
            type=str.lower,
            help="add a bot on it, such as feishu",
        )
        add("--consolidate", choices=["yes", "no"], help="draw memories from finished conversations")
        add("--embedding-model", metavar="PROVIDER/ID", help="also search memories by meaning")
        add("--port", type=port, help="the port for mozi start")

    def handle(self, *, no_input: bool, **options: Any) -> None:
        if not (no_input or sys.stdin.isatty()):
            raise CommandError(_("The wizard needs a terminal. Without one, add --no-input."))
        installation.migrate()
        try:
            Wizard(Questions(self.stdout.write, unattended=no_input), options).run()
        except EOFError:
            raise CommandError(_("Ended. The finished steps are saved.")) from None
        finally:
            runtime.wait_for(close_clients())
