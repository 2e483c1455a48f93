"""The apply file's skills."""

import base64
import binascii
from typing import Any

from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Skill
from agents.skills import bundles, store
from tools.apply import Entry, Section, problem


class Skills(Section[Skill]):
    name = "skills"
    model = Skill
    fields = ("description", "instructions", "always", "enabled", "source")
    extra = ("files",)

    def relate(self, row: Skill, entry: Entry) -> None:
        if "files" not in entry:
            return
        if not isinstance(listed := entry["files"] or {}, dict):
            raise problem("files", _("Write each file's path and its text."))
        try:
            files = {bundles.safe_path(path): _content(path, value) for path, value in listed.items()}
            bundles.check_size(row.name, [len(data) for data in files.values()])
        except Refused as refusal:
            raise problem("files", str(refusal)) from None
        store.set_files(row, files)

    def dump(self, row: Skill, *, secrets: bool = False) -> Entry:
        files = {file.path: _written(bytes(file.data)) for file in row.files.order_by("path")}
        return super().dump(row) | ({"files": files} if files else {})


def _content(path: str, value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    try:
        return base64.b64decode("".join(value["base64"].split()), validate=True)
    except TypeError, KeyError, AttributeError, binascii.Error:
        raise problem(f"files.{path}", _("Expected text, or {base64: …}.")) from None


def _written(data: bytes) -> str | dict[str, str]:
    text = data.decode(errors="replace")
    return text if text.encode() == data and "\0" not in text else {"base64": base64.b64encode(data).decode()}
