from typing import Any

from django.core.management import call_command
from django.core.management.commands import check

from mozi_site.management.base import BaseCommand


class Command(check.Command):
    help = "Run Django's system checks, then doctor. With --deploy, a tag or an app, only Django's."
    suppressed_base_arguments = BaseCommand.suppressed_base_arguments

    def handle(self, *app_labels: Any, **options: Any) -> None:
        super().handle(*app_labels, **options)
        narrowed = app_labels or any(options[name] for name in ("deploy", "tags", "list_tags", "databases"))
        if self._called_from_command_line and not narrowed:  # type: ignore[attr-defined]
            call_command("doctor")
