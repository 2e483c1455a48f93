"""One import, in one transaction. A dry run is the same, rolled back."""

from collections.abc import Mapping

from django.db import transaction
from django.utils.translation import gettext as _

from agents.gate import audit
from agents.models import Person
from mozi_site.importing import storing
from mozi_site.importing.configuring import configure
from mozi_site.importing.found import Found, Omissions, plain_key
from mozi_site.importing.people import People, new_person
from mozi_site.importing.reading import Unusable
from mozi_site.importing.report import Report

_STAND_IN = "the-owner"  # for a dry run before the owner has been named


@transaction.atomic
def run(found: Found, agent: str, owner: str, assigned: Mapping[str, str], *, dry_run: bool) -> Report:
    """`assigned` gives the username for a session's key."""
    if found.needs_owner and not (owner or dry_run):
        raise Unusable(_("Name the owner of the memories, jobs and conversations with --owner USERNAME."))
    keys = {plain_key(entry.key) for entries in (found.sessions, found.notes) for entry in entries}
    if unknown := [key for key in assigned if not key or plain_key(key) not in keys]:
        raise Unusable(_("The source has no conversation “%(key)s”.") % {"key": unknown[0]})
    report = Report(found.system, agent, left=Omissions(found.left))
    if owner and not Person.objects.filter(is_active=True).exists():
        report.added.append(f"people › {new_person(owner).username}")
    chosen = {key: _person(username) for key, username in assigned.items()}
    person = _person(owner) if owner else new_person(_STAND_IN) if found.needs_owner else Person()
    webchat, bots = configure(found, agent, report)
    people = People(agent, person, chosen, bots)
    storing.add_jobs(found, person, webchat, bots, report)
    storing.add_memories(found, people, webchat.agent_id, report, dry_run=dry_run)
    storing.add_conversations(found, people, webchat, report, dry_run=dry_run)
    if report.added:
        audit.record(
            "imported", None, found.system, path=str(found.root), owner=owner, assigned=dict(assigned)
        )
    transaction.set_rollback(dry_run)
    return report


def _person(username: str) -> Person:
    if person := Person.objects.filter(username=username, is_active=True).first():
        return person
    raise Unusable(_("There is no active person named “%(username)s”.") % {"username": username})
