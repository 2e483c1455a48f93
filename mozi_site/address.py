"""Where this installation is served."""

import os

from django.conf import settings
from django.utils.translation import gettext as _

from agents.errors import Refused
from mozi_site.server import running


def usual_port() -> int:
    """The one that `mozi start` takes without --port."""
    text = os.environ.get("PORT", "").strip() or str(running.saved_port())
    if not text.isdecimal() or int(text) > 65535:
        raise Refused(_("PORT must be a number up to 65535."))
    return int(text)


def public_address() -> str:
    """For a link that a command prints: the proxy's, the running server's, or the next server's."""
    serving = (record.address for record, _process in running.servers() if not record.embedded)
    return (
        settings.PUBLIC_URL
        or next(filter(None, serving), "")
        or running.local_address("127.0.0.1", usual_port())
    )
