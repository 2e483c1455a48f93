"""Turns a delivery into the platform messages that carry it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypedDict

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from agents.models import Approval
from agents.transcript import File
from bots.formatting.blocks import PLAIN, Block, parse, written
from bots.formatting.split import split
from bots.models import Delivery
from bots.platforms.adapter import Adapter, Limits

MAX_PARTS = 40  # more would flood the chat, and goes as a file
DOCUMENT_NAME = "answer.md"


class Content(TypedDict, total=False):
    blocks: list[dict[str, Any]]
    plain: bool
    files: list[File]
    document: str  # text that goes as a file
    last_resort: bool  # every other form has been refused
    buttons: list[tuple[str, str]]
    stream: dict[str, Any]


def blocks_of(content: Content) -> list[Block]:
    return [Block(**block) for block in content.get("blocks", ())]


def words_of(content: Content) -> str:
    return content.get("document") or written(blocks_of(content))


class Planner:
    def __init__(self, adapter: Adapter, limits: Limits) -> None:
        self._adapter, self._limits = adapter, limits

    def pieces(self, markdown: str, *, plain: bool = False) -> list[list[Block]]:
        limits = self._limits
        blocks = parse(markdown, PLAIN if plain else limits.style)
        return split(blocks, limits.size, lambda block: self._adapter.weigh(block, limits), limits.tables)

    def text(self, markdown: str, *, plain: bool = False) -> list[Content]:
        pieces = self.pieces(markdown, plain=plain)
        return [{"blocks": [asdict(block) for block in blocks], "plain": plain} for blocks in pieces]

    def contents(self, delivery: Delivery) -> list[Content]:
        message, limits = delivery.message, self._limits
        if message is None:
            return self.text(delivery.text)
        files = [file for file in message.files if 0 < file["size"] <= limits.file_bytes]
        notes = [self._cannot_send(file) for file in message.files if file not in files]
        contents = self.text("\n\n".join([message.text, *notes]))
        if message.approval and limits.buttons and contents:
            contents[-1]["buttons"] = _buttons(message.approval)
        if limits.files_with_text and contents and sum(file["size"] for file in files) <= limits.file_bytes:
            contents[-1]["files"] = files
            return contents
        return [*contents, *(Content(files=[file]) for file in files)]

    def _cannot_send(self, file: File) -> str:
        names = {"name": f"`{file['name']}`", "limit": filesizeformat(self._limits.file_bytes)}
        if not file["size"]:
            return _("The file %(name)s is empty.") % names
        if not self._limits.file_bytes:
            return _("The file %(name)s was not sent: this chat cannot receive files.") % names
        return _("The file %(name)s was not sent: this platform takes at most %(limit)s.") % names

    def within(self, contents: Sequence[Content], budget: int, source: str = "") -> list[Content]:
        """If there are more messages than may be sent, the text goes as one file. `source` is all of that text."""
        texts = [c for c in contents if c.get("blocks") and not (c.get("buttons") or c.get("files"))]
        budget = min(budget or MAX_PARTS, MAX_PARTS)
        document = source or "\n\n".join(map(words_of, texts))
        if (
            len(contents) <= budget
            or len(texts) < 2
            or any(content.get("last_resort") for content in texts)
            or len(document.encode()) > self._limits.file_bytes
        ):
            return list(contents)
        others = [content for content in contents if content not in texts]
        note = self.text(_("The answer is too long for this chat, so it is attached as a file."))
        return [*(note if len(others) + 2 <= budget else ()), {"document": document}, *others]

    def simpler(self, content: Content) -> list[Content]:
        """What to try in place of content that the platform refused: plain text, and then a file."""
        if content.get("last_resort") or content.get("files"):
            return []
        if content.get("plain"):
            return [{"document": words_of(content), "last_resort": True}] if self._limits.file_bytes else []
        plain = self.text(words_of(content), plain=True)
        return [{**part, "last_resort": "document" in content} for part in plain]


def _buttons(approval: Approval) -> list[tuple[str, str]]:
    always = [(_("Always allow"), f"always {approval.pk}")] if approval.can_remember else []
    return [(_("Approve"), f"yes {approval.pk}"), *always, (_("Decline"), f"no {approval.pk}")]
