"""Uploading documents, and indexing them in short batches that a crash does not lose."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agents.attachments import check_size
from agents.turns.claim import ClaimLost
from memory import background
from memory.knowledge.passages import Piece, split
from memory.models import Collection, Document, Edition, Passage, Upload
from tools.documents.errors import DocumentError
from tools.runtime import db
from tools.sandbox.isolated import isolated
from tools.text import storable

State = Edition.State

BATCH = 40
PARSE_SECONDS = 600
MAX_ATTEMPTS = 5


@transaction.atomic
def upload(collection: Collection, name: str, data: bytes, replacing: Document | None = None) -> Document:
    """Add a document, or a new edition of the one with this name."""
    check_size(len(data))
    name = PurePosixPath(storable(name)).name[-255:]
    document = replacing or Document.objects.get_or_create(collection=collection, name=name)[0]
    document.editions.exclude(state=State.READY).update(document=None)
    Upload.objects.create(edition=Edition.objects.create(document=document, name=name), data=data)
    background.wake(background.INDEXING)
    return document


@receiver(post_delete, sender=Document)
def _clear_away(**_kwargs: Any) -> None:
    background.wake(background.INDEXING)


def status(document: Document) -> str:
    edition = document.newest
    counts = {"done": edition.done, "total": edition.total}
    if edition.state == State.INDEXING:
        return (
            _("Indexing: %(done)d of %(total)d passages") % counts
            if edition.total
            else _("Waiting to be read")
        )
    if edition.state == State.READY:
        ready = ngettext("Ready: %(total)d passage", "Ready: %(total)d passages", edition.total) % counts
        return f"{ready}. {edition.problem}" if edition.problem else ready
    if any(other.state == State.READY for other in document.editions.all()):
        return _("Failed: %(cause)s. The earlier edition is still in use.") % {"cause": edition.problem}
    return _("Failed: %(cause)s.") % {"cause": edition.problem}


async def step() -> bool:
    if await db(_remove_some):
        return True
    waiting = Edition.objects.filter(state=State.INDEXING, document__isnull=False)
    if not (edition := await db(background.claim, waiting.select_related("document__collection"))):
        return False
    assert edition.document
    try:
        if edition.attempts > MAX_ATTEMPTS:
            raise DocumentError("Indexing was interrupted again and again")
        data = await db(lambda: bytes(edition.upload.data))
        pieces, pictures = await isolated(split, edition.name, data, seconds=PARSE_SECONDS)
    except (DocumentError, ChildProcessError, MemoryError) as error:
        await db(_fail, edition, str(error) or "The document needs too much memory")
        return True
    for start in range(edition.done, len(pieces), BATCH):
        await db(_add, edition, edition.document.collection.shelf, pieces[start : start + BATCH], len(pieces))
        await asyncio.sleep(background.PAUSE_SECONDS)
    await db(_publish, edition, pictures)
    return True


def _add(edition: Edition, shelf: str, pieces: Sequence[Piece], total: int) -> None:
    with background.held(edition) as edition:
        if not edition.document_id:
            raise ClaimLost
        rows = []
        for position, piece in enumerate(pieces, Passage.next_position(shelf)):
            text, place = storable(piece.text), storable(piece.place)
            rows.append(
                Passage(
                    edition=edition, shelf=shelf, position=position, run=edition.pk, text=text, place=place
                )
            )
            rows[-1].index(piece.terms.split())
        Passage.objects.bulk_create(rows)
        edition.done, edition.total, edition.attempts = edition.done + len(rows), total, 0
        edition.save()


def _publish(edition: Edition, pictures: Sequence[int]) -> None:
    with background.held(edition) as edition:
        if edition.document_id:
            Edition.objects.filter(document=edition.document_id, pk__lt=edition.pk).update(document=None)
        if pictures:
            numbers = ", ".join(map(str, pictures[:30])) + "…" * (len(pictures) > 30)
            edition.problem = _("These pages have no text, and may be scanned: %(pages)s") % {
                "pages": numbers
            }
        edition.state, edition.process = State.READY, None
        edition.save()
        background.wake(background.EMBEDDING)


def _fail(edition: Edition, problem: str) -> None:
    with background.held(edition) as edition:
        edition.state, edition.process, edition.problem = State.FAILED, None, storable(problem)
        edition.save()


def _remove_some() -> bool:
    """Clear away a batch of what was replaced or deleted."""
    if not (edition := Edition.objects.filter(document=None).first()):
        return False
    if not Passage.objects.filter(pk__in=edition.passages.values("pk")[: BATCH * 2]).delete()[0]:
        Upload.objects.filter(edition=edition).delete()
        edition.delete()
    return True
