from typing import Any

from django.db import models

from boards.models import Board
from tools.apply import Entry, Section, as_list

_SEPARATORS = {"tags": ", ", "protected_paths": "\n"}


class Boards(Section[Board]):
    name = "boards"
    model = Board
    fields = (
        *("host", "port", "user", "private_key", "password", "host_key", "jump", "groups", "approvers", "tags"),
        *("ros_domain_id", "setup_script", "folder", "protected_paths", "reserve_minutes", "monitored"),
    )  # fmt: skip

    def rows(self) -> Any:
        # A jump host is exported before the boards behind it, so that the file applies again.
        return Board.objects.order_by(models.F("jump").asc(nulls_first=True), "pk")

    def convert(self, field: Any, value: Any) -> Any:
        if field.name in _SEPARATORS:
            value = _SEPARATORS[field.name].join(map(str, as_list(field.name, value)))
        return super().convert(field, value)

    def assign(self, row: Board, entry: Entry) -> None:
        super().assign(row, entry)
        if "password" not in entry:
            row.clean_fields()
            row.check_kept_password()

    def relate(self, row: Board, entry: Entry) -> None:
        super().relate(row, entry)
        if "approvers" in entry:
            row.note_approvers()

    def dump(self, row: Board, *, secrets: bool = False) -> Entry:
        entry = super().dump(row, secrets=secrets)
        if secrets:  # compared to tell whether anything changed
            entry["names_approvers"] = row.names_approvers
        return entry
