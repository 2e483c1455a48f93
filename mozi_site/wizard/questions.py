"""Asking at a terminal. Unattended, each question takes its default, and a wrong answer ends the run."""

from collections.abc import Callable, Mapping
from getpass import getpass

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from bots.terminal.text import harmless

_ANSWERS = dict.fromkeys(("y", "yes", "是", "好"), True) | dict.fromkeys(("n", "no", "否", "不"), False)


class Questions:
    def __init__(self, write: Callable[[str], object], *, unattended: bool) -> None:
        self._write, self.unattended = write, unattended
        if not unattended:
            import readline  # noqa: F401 - gives input() line editing, which also knows wide characters

    def say(self, text: str) -> None:
        self._write(harmless(text))

    def text(self, label: object, default: str = "") -> str:
        if self.unattended:
            return default
        return input(f"{label} [{default}]: " if default else f"{label}: ").strip() or default

    def secret(self, label: object, known: str = "") -> str:
        if self.unattended:
            return known
        hint = _("Enter keeps the known one")
        return getpass(f"{label} [{hint}]: " if known else f"{label}: ") or known

    def confirm(self, question: str, default: bool = False) -> bool:
        while not self.unattended:
            if not (typed := input(f"{question} [{'Y/n' if default else 'y/N'}] ").strip().lower()):
                break
            if typed in _ANSWERS:
                return _ANSWERS[typed]
        return default

    def choose(self, label: str, options: Mapping[str, object], default: str = "") -> str:
        """By number or by id. Empty if nothing was chosen."""
        numbered = {str(number): key for number, key in enumerate(options, 1)}
        for number, key in {} if self.unattended else numbered.items():
            self.say(f"  {number:>2}. {options[key]} ({key})")

        def read() -> str:
            typed = self.text(label, default).lower()
            if (chosen := numbered.get(typed, typed)) and chosen not in options:
                raise ValidationError(_("Choose one of: %(names)s.") % {"names": ", ".join(options)})
            return chosen

        return self.until_valid(read)

    def until_valid[T](self, step: Callable[[], T], *, optional: bool = False) -> T:
        while True:
            try:
                return step()
            except ValidationError as error:
                named = error.message_dict if hasattr(error, "error_dict") else {"": error.messages}
                lines = [
                    f"{name}: {text}".removeprefix("__all__").removeprefix(": ")
                    for name, texts in named.items()
                    for text in texts
                ]
                if self.unattended:
                    raise CommandError(harmless("\n".join(lines))) from None
                self.say("\n".join(f"✗ {line}" for line in lines))
                if optional and not self.confirm(_("Try again?"), default=True):
                    raise Skipped from None


class Skipped(Exception):
    """The person has given up on an optional step."""
