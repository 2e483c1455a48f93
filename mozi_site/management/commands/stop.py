from typing import Any

from django.utils.translation import gettext as _

from mozi_site.management.base import BaseCommand
from mozi_site.server import control, running


class Command(BaseCommand):
    help = "Stop this home's server. Turns get a few seconds to finish; the rest resume at the next start."

    def handle(self, **options: Any) -> None:
        processes = [process for _record, process in running.servers()]
        control.stop(processes)
        self.stdout.write(_("Mozi has stopped.") if processes else _("Mozi is not running."))
