from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from mozi_site.importing.found import Omissions


@dataclass
class Report:
    system: str
    agent: str
    added: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    left: Omissions = field(default_factory=Omissions)

    def text(self) -> str:
        parts = {
            _("New"): self.added,
            _("Here already, and left as it is"): self.kept,
            _("Not carried over"): self.left,
        }
        return "\n".join(
            line
            for title, entries in parts.items()
            if entries
            for line in (f"{title}:", *(f"  {_printable(entry)}" for entry in entries))
        )


def _printable(line: str) -> str:
    """Strangers chose some of these names, and a terminal would obey an escape sequence in one."""
    return "".join(character if character.isprintable() else " " for character in line)
