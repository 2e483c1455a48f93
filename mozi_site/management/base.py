"""What Mozi's commands share: short help, the operator's language, and errors without a traceback."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import base
from django.core.serializers.json import DjangoJSONEncoder
from django.db import OperationalError
from django.utils import translation
from django.utils.translation import gettext as _
lazy from rich.cells import cell_len, set_cell_size

from agents.errors import Refused
from bots.terminal.text import harmless
from mozi_site.apply_file import BadFile
from tools.secrets import WrongKey

INTERRUPTED = 130


def terminal_language() -> str:
    chosen = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return "zh-hans" if chosen.lower().startswith("zh") else "en"


def count(text: str) -> int:
    if (number := int(text)) < 0:
        raise ValueError(text)
    return number


def port(text: str) -> int:
    if (number := count(text)) > 65535:
        raise ValueError(text)
    return number


def read_input(file: str, limit: int) -> bytes:
    """A file, or standard input for -. One byte past the limit lets the reader refuse it."""
    with sys.stdin.buffer if file == "-" else open(os.path.expanduser(file), "rb") as source:
        return source.read(limit + 1)


@contextmanager
def reporting(*errors: type[Exception], outcome: str = "") -> Iterator[None]:
    """End the command with the cause of these errors, or of the usual ones, and with what came of it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (*errors, BadFile, OperationalError, OSError, Refused, ValidationError, WrongKey) as error:  # type: ignore[misc]
        raise base.CommandError(harmless(f"{_cause(error)}\n{outcome}".strip())) from None


def all_or_nothing(*errors: type[Exception]) -> AbstractContextManager[None]:
    return reporting(*errors, outcome=_("Nothing was changed."))


def _cause(error: Exception) -> str:
    match error:
        case ValidationError():
            return "\n".join(error.messages)
        case OperationalError():
            return _("The database cannot be used: %(error)s") % {"error": error}
        case OSError(filename=str(name)):
            return f"{name}: {error.strerror}."
    return str(error)


class BaseCommand(base.BaseCommand):
    requires_system_checks: Any = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        with translation.override(terminal_language()), reporting():
            return super().execute(*args, **options)

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os._exit(0)

    def write_json(self, value: Any) -> None:
        self.stdout.write(json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=2))

    def write_table(self, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        lines = [
            [" ".join(harmless("-" if cell in (None, "") else str(cell)).split()) for cell in row]
            for row in (headings, *rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.stdout.write("  ".join(map(set_cell_size, line, widths, strict=False)).rstrip())
