"""Adds the people on a list, all or none, within the rights of whoever brings it."""

import re
import unicodedata
import zoneinfo
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from asgiref.sync import async_to_sync
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.errors import Refused
from agents.gate import audit
from agents.models import Person
from agents.people import grantable_groups
from bots.signin import invitations, sheet
from tools import configuration
from tools.sandbox.isolated import isolated

PROBLEMS = {
    "no header": gettext_lazy(
        "No header was found. One column must be headed username, 用户名, 工号 or email."
    ),
    "several sheets": gettext_lazy("Several sheets of this workbook list people. Keep one."),
    "repeated column": gettext_lazy("These columns mean the same: %(detail)s. Keep one."),
    "too many": gettext_lazy("A list can have up to %(detail)s people. Split it."),
    "too large": gettext_lazy("The file is larger than %(detail)s MB."),
    "nobody": gettext_lazy("There is nobody under the header."),
    "damaged": gettext_lazy("This cannot be read as a CSV file or a workbook: %(detail)s"),
}
FIELDS = ("name", "email", "time_zone", "language")
_LANGUAGES = dict.fromkeys(("en", "en-us", "en-gb", "english", "英文", "英语"), "en") | dict.fromkeys(
    ("zh", "zh-cn", "zh-hans", "chinese", "中文", "简体中文", "汉语"), "zh-hans"
)


def read(data: bytes) -> sheet.Sheet:
    try:
        if len(data) > sheet.MAX_BYTES:
            raise sheet.Unreadable("too large", sheet.MAX_BYTES // 2**20)
        return async_to_sync(isolated)(sheet.read, data, seconds=30)
    except sheet.Unreadable as error:
        raise Refused(PROBLEMS[error.args[0]] % {"detail": error.args[1]}) from None
    except (ChildProcessError, MemoryError) as error:
        raise Refused(PROBLEMS["damaged"] % {"detail": error}) from None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@dataclass
class Line:
    """What one row would do."""

    number: int
    person: Person
    is_new: bool
    changed: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)  # those that the person joins
    problems: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        return "new" if self.is_new else "changed" if self.changed or self.groups else "unchanged"


class Plan:
    """An empty cell changes nothing, and nobody is removed from a group. `admin` is None for a command."""

    def __init__(self, rows: list[sheet.Row], admin: Person | None) -> None:
        self._admin = admin
        people = list(Person.objects.prefetch_related("groups"))
        self._exact = {person.username: person for person in people}
        self._similar = {_folded(person.username): person for person in people}
        self._named = {group.name: group for group in Group.objects.all()}
        self._groups = {_folded(name): group for name, group in self._named.items()}
        self._roles = set(Group.objects.exclude(permissions=None).values_list("pk", flat=True))
        self._grantable = {group.pk for group in (grantable_groups(admin) if admin else self._named.values())}
        self._seen: dict[str, int] = {}
        self.lines = [self._line(row) for row in rows]

    @property
    def problems(self) -> list[str]:
        return [
            _("Row %(number)d: %(problem)s") % {"number": line.number, "problem": problem}
            for line in self.lines
            for problem in line.problems
        ]

    @property
    def summary(self) -> str:
        counts = Counter(line.outcome for line in self.lines)
        return _("%(new)d new, %(changed)d changed, %(unchanged)d unchanged.") % counts

    @property
    def new_groups(self) -> list[Group]:
        return [group for group in self._groups.values() if group.pk is None]

    @cached_property
    def _zones(self) -> dict[str, str]:
        return {name.casefold(): name for name in zoneinfo.available_timezones()}

    def _may(self, permission: str) -> bool:
        return self._admin is None or self._admin.has_perm(permission)

    def _line(self, row: sheet.Row) -> Line:
        username = Person.normalize_username(row.cells["username"])
        known = self._exact.get(username) or self._similar.get(_folded(username))
        line = Line(row.number, known or Person(username=username, password=make_password(None)), not known)
        if row.is_ragged:
            line.problems.append(
                _("It has more cells than the header. Put quotes round a cell with a comma.")
            )
        if re.fullmatch(r"\d\.\d+E\+\d+", username, re.IGNORECASE):
            line.problems.append(
                _("Excel has rounded %s. Format the column as text, and type it again.") % username
            )
        if username and (first := self._seen.setdefault(_folded(username), row.number)) != row.number:
            line.problems.append(
                _("%(person)s is also in row %(number)d.") % {"person": username, "number": first}
            )
        self._assign(line, row.cells)
        self._join(line, row.cells["groups"], may_be_role=True)
        self._join(line, row.cells["department"], may_be_role=False)
        if known and line.outcome == "changed" and not self._may_change(known):
            line.problems.append(_("%s already has an account, which you may not change.") % known)
        return line

    def _may_change(self, person: Person) -> bool:
        outranks = (
            self._admin is None or self._admin.is_superuser or not (person.is_staff or person.is_superuser)
        )
        return outranks and self._may("agents.change_person")

    def _assign(self, line: Line, cells: dict[str, str]) -> None:
        zone, language = cells["time_zone"], cells["language"]
        values = cells | {
            "email": Person.objects.normalize_email(unicodedata.normalize("NFKC", cells["email"])),
            "time_zone": zone and self._zones.get(_folded(zone), zone),
            "language": _LANGUAGES.get(_folded(language).replace("_", "-"), language),
        }
        line.changed = [name for name in FIELDS if values[name] not in ("", getattr(line.person, name))]
        for name in line.changed:
            setattr(line.person, name, values[name])
        if re.search("[\x00-\x1f\x7f\ufffd]", "".join(cells.values())):
            line.problems.append(_("Some of its characters are damaged. Save the file as .xlsx."))
        try:
            line.person.clean_fields()
        except ValidationError as error:
            for name, messages in error.message_dict.items():
                label = getattr(Person._meta.get_field(name), "verbose_name", name)
                line.problems.append(f"{label} “{str(getattr(line.person, name))[:60]}”: {messages[0]}")

    def _join(self, line: Line, cell: str, *, may_be_role: bool) -> None:
        for name in filter(None, map(str.strip, re.split("[,;|，；、]", cell))):
            group = self._named.get(name) or self._groups.setdefault(_folded(name), Group(name=name))
            if group in line.groups or (not line.is_new and group in line.person.groups.all()):
                continue
            line.groups.append(group)
            if len(name) > 150:
                line.problems.append(_("A group's name has up to 150 characters."))
            elif group.pk is None and not self._may("auth.add_group"):
                line.problems.append(_("There is no group “%s”, and you may not add one.") % name)
            elif group.pk and group.pk not in self._grantable:
                line.problems.append(_("“%s” has permissions that you lack.") % group)
            elif group.pk in self._roles and not may_be_role:
                line.problems.append(
                    _("The department “%s” is also a role. If you mean the role, list it under groups.")
                    % name
                )


@transaction.atomic
def carry_out(rows: list[sheet.Row], admin: Person | None, *, invite: bool) -> tuple[Plan, dict[Person, str]]:
    """Returns what was done, and the path of each new person's invitation."""
    plan = Plan(rows, admin)
    if plan.problems:
        raise Refused("\n".join(plan.problems))
    groups = Group.objects.bulk_create(plan.new_groups)
    added = Person.objects.bulk_create([line.person for line in plan.lines if line.is_new])
    members: dict[Group, list[Person]] = {}
    for line in plan.lines:
        if line.changed and not line.is_new:
            Person.objects.filter(pk=line.person.pk).update(
                **{n: getattr(line.person, n) for n in line.changed}
            )
        for group in line.groups:
            members.setdefault(group, []).append(line.person)
    for group, people in members.items():
        group.user_set.add(*people)
    configuration.changed()
    audit.record(
        "people added",
        admin,
        ", ".join(line.person.username for line in plan.lines if line.outcome != "unchanged"),
        added=[person.username for person in added],
        changed={line.person.username: line.changed for line in plan.lines if line.outcome == "changed"},
        new_groups=[group.name for group in groups],
        joined={group.name: [person.username for person in people] for group, people in members.items()},
    )
    invited = added if invite else []
    return plan, dict(zip(invited, invitations.issue(invited, admin), strict=True))
