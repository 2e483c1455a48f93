"""A source's jobs, memories and conversations into the database, each only once."""

import uuid
from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.conversations import lock, space_for
from agents.models import Conversation, Message, Person, Role
from agents.profile import profile_of
from agents.transcript import text_of
from bots.models import Bot
from memory import memories
from memory.models import Memory, Progress
from mozi_site.importing.found import Found, Session, Task, is_owners
from mozi_site.importing.people import IMPORTED_FROM, People
from mozi_site.importing.reading import Unusable
from mozi_site.importing.report import Report
from scheduling import destinations, jobs
from scheduling.models import Job

_IMPORTED = "imported"  # in a conversation's state: how many of its messages came from the source


def add_jobs(found: Found, owner: Person, webchat: Bot, bots: Mapping[str, Bot], report: Report) -> None:
    earlier = list(Job.objects.filter(chat__route__bot__agent=webchat.agent_id))
    for task in found.tasks:
        place = f"jobs › {task.fields['name']}"
        if any(_is_copy(job, task) for job in earlier):
            report.kept.append(place)
            continue
        with report.left.of(place):
            job = Job(owner=owner, enabled=False, created_at=task.created_at or timezone.now(), **task.fields)
            known = destinations.chats_of(owner).filter(
                route__bot=bots.get(task.channel), route__external_id=task.to
            )
            job.chat = (chat := known.first()) or destinations.find(owner, webchat)
            changes = []
            if not (chat or is_owners(task.channel)):
                target = f"{task.channel}:{task.to}".rstrip(":")
                changes.append(
                    _("It reported to %(target)s, and now does in WebChat. Choose its chat in the admin.")
                    % {"target": target}
                )
            if task.model in [target.model for target in profile_of(webchat.agent_id).targets]:
                job.model = task.model
            elif task.model:
                changes.append(
                    _("It used %(model)s, which is not one of the agent's models.") % {"model": task.model}
                )
            jobs.save(job, None)
            paused_too = _("Imported from %(system)s, where it was paused too.")
            origin = (_("Imported from %(system)s.") if task.was_enabled else paused_too) % {
                "system": found.system
            }
            Job.objects.filter(pk=job.pk).update(paused_because=" ".join([origin, *changes]))
            when = " ".join(f"{key} {value}" for key, value in job.schedule.items() if key != "anchor")
            report.added.append(_("%(place)s (paused; %(when)s)") % {"place": place, "when": when})
            report.left += [f"{place}: {change}" for change in changes]


def _is_copy(job: Job, task: Task) -> bool:
    """It is still the same job once its name or its message has been edited here."""
    same = (job.name == " ".join(task.fields["name"].split()), job.message == task.fields["message"])
    return any(same) and job.created_at == task.created_at if task.created_at else all(same)


def add_memories(found: Found, people: People, agent_id: int, report: Report, *, dry_run: bool) -> None:
    known: dict[Person, tuple[int, set[str]]] = {}
    added, kept = Counter[Person](), 0
    for note in found.notes:
        if (person := people.of(note.key)) not in known:
            space = space_for(agent_id, person.pk)
            known[person] = space.pk, set(Memory.objects.filter(space=space).values_list("text", flat=True))
        space_id, texts = known[person]
        if note.text in texts:
            kept += 1
            continue
        with report.left.of(f"memories › {note.text[:30]}"):
            at = note.at or timezone.now()
            memory = Memory(agent_id=agent_id, space_id=space_id, text=note.text, tags=note.tags, at=at)
            if dry_run:
                memory.clean()
            else:
                memories.save(memory)
            texts.add(note.text)
            added[person] += 1
    words = _("memories › %(count)s for %(person)s")
    report.added += [
        words % {"count": f"{count:,}", "person": _whose(person)} for person, count in added.items()
    ]
    report.kept += [f"memories › {kept:,}"] if kept else []


def add_conversations(found: Found, people: People, webchat: Bot, report: Report, *, dry_run: bool) -> None:
    seen, kept = set(), 0
    for session in found.sessions:
        place, person = f"conversations › {session.key}", people.of(session.key)
        identity = uuid.uuid5(uuid.NAMESPACE_URL, f"{webchat.agent.name} {session.key} {session.name}")
        with report.left.of(place):
            if identity in seen:
                raise Unusable(_("A second file holds a conversation of this name."))
            seen.add(identity)
            here = lock(identity)
            count = len(session.messages) - (here.state.get(_IMPORTED, 0) if here else 0)
            if here and count <= 0:
                kept += 1
                continue
            if here and here.length != here.state.get(_IMPORTED):
                raise Unusable(
                    _("Its last %(count)s messages, because it has been continued here too.")
                    % {"count": f"{count:,}"}
                )
            report.added.append(
                _("%(place)s: %(count)s messages for %(person)s")
                % {"place": place, "count": f"{count:,}", "person": _whose(here.person if here else person)}
            )
            if not dry_run:
                _extend(here or _open(identity, session, person, webchat), session)
    report.kept += [f"conversations › {kept:,}"] if kept else []


def _open(identity: uuid.UUID, session: Session, person: Person, webchat: Bot) -> Conversation:
    return Conversation.objects.create(
        pk=identity,
        space=space_for(webchat.agent_id, person.pk),
        agent_id=webchat.agent_id,
        person=person,
        chat=destinations.find(person, webchat),
        title=session.title,
        wants_title=False,
        state={IMPORTED_FROM: session.key},
        summary=session.summary,
        created_at=_time_of(session, 0),
    )


def _extend(conversation: Conversation, session: Session) -> None:
    rows = (
        Message(
            conversation=conversation,
            position=position,
            role=said.role,
            parts=said.parts,
            text=text_of(said.parts),
            author_id=conversation.person_id if said.role == Role.USER else None,
            created_at=said.at,
        )
        for position, said in enumerate(session.messages[conversation.length :], conversation.length + 1)
    )
    Message.objects.bulk_create(rows, batch_size=1000)
    conversation.length = conversation.state[_IMPORTED] = len(session.messages)
    conversation.updated_at = conversation.current_since = _time_of(session, -1)
    conversation.save()
    # The source drew its memories from these already, and doing so again would cost model calls.
    Progress.objects.update_or_create(
        conversation=conversation, defaults={"consolidated": conversation.length}
    )


def _time_of(session: Session, place: int) -> datetime:
    return session.messages[place].at if session.messages else timezone.now()


def _whose(person: Person) -> str:
    return (
        person.username
        if person.is_active
        else _("the disabled account %(username)s") % {"username": person.username}
    )
