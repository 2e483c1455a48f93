"""Moves all that a person made on first contact has to their account."""

import os
import secrets
from pathlib import Path
from typing import Any

from django.db import IntegrityError, models, transaction
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Person, Space, Token, Turn
from agents.models.conversation import workspace_folder
from bots.models import Invitation, LinkCode
from tools import configuration


def merge(earlier: Person, person: Person, platform: str) -> None:
    """Call it in a transaction."""
    if Turn.objects.filter(
        conversation__person=earlier, state__in=[Turn.State.QUEUED, Turn.State.RUNNING]
    ).exists():
        raise Refused(
            _("The bot is still working on a request from that account. Try again when it is done."), 409
        )
    # These would otherwise become keys to the account.
    Token.objects.filter(person=earlier).delete()
    LinkCode.objects.filter(person=earlier).delete()
    Invitation.objects.filter(person=earlier).delete()
    folders = []
    for source in Space.objects.filter(person=earlier):
        if target := Space.objects.filter(person=person, agent=source.agent_id).first():
            hooks.merge_spaces(source=source, target=target)
            _repoint(source, target)
            folders.append((workspace_folder(source.pk), workspace_folder(target.pk)))
            source.delete()
    _repoint(earlier, person)
    earlier.delete()
    configuration.changed()
    for folder, destination in folders:  # last, since a rollback would not move them back
        _move_files(folder, destination, platform)


def _repoint(old: models.Model, new: models.Model) -> None:
    """Every app's rows, also those of apps and plugins that this one does not know."""
    relations: list[Any] = list(old._meta.get_fields(include_hidden=True))
    for relation in relations:
        if not (relation.auto_created and (relation.one_to_many or relation.one_to_one)):
            continue
        model, name = relation.related_model, relation.field.name
        rows = model._base_manager.filter(**{name: old})
        if model._meta.auto_created:  # a membership, which the account may have already
            for row in list(rows):
                try:
                    with transaction.atomic():
                        rows.filter(pk=row.pk).update(**{name: new})
                except IntegrityError:
                    row.delete()
            continue
        try:
            with transaction.atomic():
                rows.update(**{name: new})
        except IntegrityError:
            kind = {"kind": model._meta.verbose_name}
            raise Refused(
                _("Both accounts have a %(kind)s of the same name. Rename one first.") % kind, 409
            ) from None


def _move_files(folder: Path, destination: Path, platform: str) -> None:
    """Only top-level entries are renamed, so no link is ever followed. Nothing is replaced."""
    if not folder.is_dir():
        return
    destination.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in list(folder.iterdir()):
        stem, suffix = entry.stem[:60], entry.suffix[:12]
        names = (entry.name, f"{stem}-{platform}{suffix}", f"{stem}-{secrets.token_hex(8)}{suffix}")
        entry.rename(destination / next(name for name in names if not os.path.lexists(destination / name)))
