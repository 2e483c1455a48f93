from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from bots.terminal.text import harmless
from mozi_site.log_reader import LEVELS, LogReader
from mozi_site.management.base import BaseCommand, count


class Command(BaseCommand):
    help = "Show the latest entries of the log. An entry includes its traceback."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "-n", "--lines", type=count, default=50, metavar="N", help="how many; 50 by default"
        )
        parser.add_argument("-f", "--follow", action="store_true", help="keep printing new ones")
        parser.add_argument(
            "--level", type=str.lower, choices=LEVELS, default="debug", help="only this level and above"
        )

    def handle(self, *, lines: int, follow: bool, level: str, **options: Any) -> None:
        reader = LogReader(settings.MOZI_HOME / "logs" / "mozi.log", level)
        self._show(reader.latest(lines))
        if follow:
            for text in reader.follow():
                self._show(text)

    def _show(self, text: str) -> None:
        self.stdout.write(harmless(text), ending="")
        self.stdout.flush()
