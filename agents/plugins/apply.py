from django.utils.translation import gettext as _

from agents.models import Plugin
from agents.plugins import sources
from tools.apply import Entry, Section, problem


class Plugins(Section[Plugin]):
    name = "plugins"
    model = Plugin
    fields = ("enabled", "settings")

    def assign(self, row: Plugin, entry: Entry) -> None:
        super().assign(row, {"enabled": True} | entry)
        if row.enabled and row.name not in (found := sources.find()):
            message = _("No such plugin is installed. These are: %(names)s.")
            raise problem("name", message % {"names": ", ".join(sorted(found)) or "-"})

    def dump(self, row: Plugin, *, secrets: bool = False) -> Entry:
        return super().dump(row, secrets=secrets) | {"enabled": row.enabled}
