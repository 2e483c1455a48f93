"""`mozi apply` and `mozi export`, over the sections that the apps register."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from agents.gate import audit
from mozi_site.apply_file import BadFile, label
from tools.apply import Section
from tools.hooks import collect


def sections() -> dict[str, Section[Any]]:
    return {section.name: section for section in sorted(collect("apply_sections"), key=lambda s: s.order)}


def export() -> dict[str, Any]:
    entries = {name: [section.dump(row) for row in section.rows()] for name, section in sections().items()}
    return {name: listed for name, listed in entries.items() if listed}


@transaction.atomic
def apply(document: dict[str, Any], *, dry_run: bool = False) -> list[str]:
    """Apply all of it or none, and say what happened to each entry."""
    known = sections()
    if unknown := [name for name in document if name not in known]:
        raise BadFile(
            _("Unknown section “%(name)s”. The sections are: %(names)s.")
            % {"name": unknown[0], "names": ", ".join(known)}
        )
    report = [
        line for name, section in known.items() for line in _apply_section(section, document.get(name) or [])
    ]
    if changes := [line for line in report if not line.endswith("unchanged")]:
        audit.record("applied", None, "mozi apply", changes=changes)
    transaction.set_rollback(dry_run)
    return report


def _apply_section(section: Section[Any], entries: Any) -> Iterator[str]:
    if not isinstance(entries, list):
        raise BadFile(
            _("%(section)s: expected a list, each entry starting with “- ”.") % {"section": section.name}
        )
    seen = set()
    for index, entry in enumerate(entries):
        place = f"{section.name} › {label(entry, index)}"
        if not isinstance(entry, dict):
            raise BadFile(
                _("%(place)s: expected fields, such as %(key)s: ….") % {"place": place, "key": section.key}
            )
        try:
            with transaction.atomic():
                row = section.find(entry)
                if row.pk in seen:
                    raise BadFile(_("%(place)s: it is listed twice.") % {"place": place})
                before = None if row._state.adding else section.dump(row, secrets=True)
                section.apply(row, entry)
                seen.add(row.pk)
                row.refresh_from_db()
                unchanged = before == section.dump(row, secrets=True)
                transaction.set_rollback(unchanged)
        except ValidationError as error:
            fields = (
                error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
            )
            lines = [
                f"{place}{'' if f == NON_FIELD_ERRORS else f' › {f}'}: {' '.join(m)}"
                for f, m in fields.items()
            ]
            raise BadFile("\n".join(lines)) from None
        yield f"{place}: {'unchanged' if unchanged else 'updated' if before else 'created'}"
