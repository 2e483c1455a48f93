"""Skills in the database, which every machine shares: installing them, and reviewing proposals."""

from collections.abc import Sequence

from django.db import transaction
from django.utils.translation import gettext as _

from agents.conversations import tell
from agents.errors import Refused
from agents.gate import audit
from agents.markup import as_text
from agents.models import Person, Skill, SkillFile, SkillProposal
from agents.models.skill import slug
from agents.skills.bundles import Bundle
from agents.skills.folders import Files
from tools.documents.text import decode


def named(name: str) -> Skill | None:
    return Skill.objects.filter(key=slug(name)).first()


def set_files(skill: Skill, files: Files) -> None:
    skill.files.all().delete()
    SkillFile.objects.bulk_create(
        SkillFile(skill=skill, path=path, data=data) for path, data in files.items()
    )


@transaction.atomic
def install(
    found: Sequence[Bundle], source: str, person: Person | None, *, replace: bool = False
) -> list[str]:
    """All or none. Returns what happened to each skill, with its warnings."""
    lines, seen = [], set()
    for bundle in found:
        read = bundle.manifest
        if slug(read.name) in seen:
            lines.append(_("%(name)s: left out, because the name comes twice.") % {"name": read.name})
            continue
        if read.problem and not read.body:
            if len(found) == 1:
                raise Refused(read.problem)
            lines.append(_("%(name)s: left out. %(reason)s") % {"name": read.name, "reason": read.problem})
            continue
        seen.add(slug(read.name))
        if (skill := named(read.name)) and not replace:
            raise Refused(
                _("“%(name)s” is installed already. Choose to replace it.") % {"name": skill.name}, 409
            )
        skill = skill or Skill()
        skill.name, skill.instructions, skill.source = read.name, decode(bundle.text), source[:500]
        skill.save()
        set_files(skill, bundle.files)
        audit.record("skill installed", person, skill.name, source=source)
        notes = [_("The link %(path)s was left out.") % {"path": path} for path in bundle.skipped[:10]]
        lines.append(
            " ".join([_("%(name)s: installed.") % {"name": skill.name}, *map(str, read.warnings), *notes])
        )
    return lines


@transaction.atomic
def propose(person: Person, name: str, description: str, instructions: str) -> None:
    """A second version is a new proposal, so that what an admin approves is what they read."""
    SkillProposal.objects.create(
        proposer=person, name=name, description=description, instructions=instructions
    )
    for admin in Person.objects.filter(is_superuser=True, is_active=True).exclude(pk=person.pk):
        with admin.speaking():
            words = _(
                "%(person)s proposes the skill “%(name)s”. Review it in the admin, under Proposed skills."
            )
            tell(admin.pk, words % {"person": as_text(person.get_full_name()), "name": as_text(name)})


@transaction.atomic
def review(proposal: SkillProposal, reviewer: Person, *, approve: bool) -> bool:
    """Publish or reject it, in the words that the reviewer saw. False if it was decided already."""
    state = SkillProposal.State.APPROVED if approve else SkillProposal.State.REJECTED
    if not SkillProposal.objects.filter(pk=proposal.pk, state=SkillProposal.State.PENDING).update(
        state=state
    ):
        return False
    skill = named(proposal.name) or Skill(name=proposal.name)
    audit.record(f"skill {state}", reviewer, proposal.name, replaced=skill.instructions if approve else "")
    if approve:
        skill.description, skill.instructions = proposal.description, proposal.instructions
        skill.save()
    if proposer := proposal.proposer:
        with proposer.speaking():
            words = (
                _("Your skill “%(name)s” was approved.")
                if approve
                else _("Your skill “%(name)s” was not approved.")
            )
            tell(proposer.pk, words % {"name": as_text(proposal.name)})
    return True
