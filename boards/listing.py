from django.utils.translation import gettext as _

from agents.models import Person
from boards import access, reservations
from boards.models import Status


def boards_for(person: Person, in_use: int | None = None) -> str:
    """The boards that this person may use, as a Markdown list."""
    devices = access.usable(person.pk)
    statuses = Status.objects.select_related("holder").in_bulk([device.board.pk for device in devices])
    lines = []
    for board in (device.board for device in devices):
        status = statuses[board.pk]
        notes = [
            board.tags and _("tags: %(tags)s") % {"tags": board.tags},
            _("unreachable when last checked") if status.reachable is False else "",
            reservations.describe(status, person),
            _("in use here") if board.pk == in_use else "",
        ]
        lines.append(" · ".join(filter(None, [f"- `{board.name}`", *notes])))
    return "\n".join(lines) or _("You have no boards. An admin can add one, or add you to a board's groups.")
