"""The database, the broker, the disk and the optional libraries."""

import shutil
import tempfile
from importlib.util import find_spec

from django.conf import settings
from django.db import Error, connection
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
lazy import redis

from agents.models import Provider
from bots.models import Bot
from mozi_site import installation
from tools.secrets import WrongKey
from tools.status import Status

LITTLE_BYTES, TOO_LITTLE_BYTES = 2**30, 100 * 2**20


def database() -> Status:
    name = _("Database")
    try:
        if installation.is_new():
            return Status(name, _("It is empty. Run: mozi onboard"), "failed")
        if not installation.is_current():
            return Status(name, _("It is not up to date. Run: mozi migrate"), "failed")
        list(Provider.objects.all()), list(Bot.objects.all())  # reading them decrypts their secrets
    except WrongKey as error:
        return Status(name, str(error), "failed")
    except Error as error:
        words = _("%(error)s. Start the database and check DATABASE_URL, or restore a backup.")
        return Status(name, words % {"error": str(error).strip().partition("\n")[0]}, "failed")
    return Status(name, _("%(kind)s, up to date") % {"kind": connection.display_name})


def broker() -> Status:
    if not settings.REDIS_URL:
        return Status(_("Broker"), _("Inside the server"))

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return Status(
            _("Broker"), _("%(error)s Start Redis, or correct REDIS_URL.") % {"error": error}, "failed"
        )
    return Status(_("Broker"), _("Redis answers"))


def disk() -> Status:
    home = settings.MOZI_HOME
    free = shutil.disk_usage(home).free
    facts = {"home": home, "size": filesizeformat(free)}
    try:
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        return Status(
            _("Disk"), _("%(home)s cannot be written. Check its owner and rights.") % facts, "failed"
        )
    if free < LITTLE_BYTES:
        words = _("Only %(size)s is free in %(home)s. Free some space, or set retention periods.") % facts
        return Status(_("Disk"), words, "failed" if free < TOO_LITTLE_BYTES else "warning")
    return Status(_("Disk"), _("%(size)s free in %(home)s") % facts)


def analysis() -> Status:
    if all(map(find_spec, ("pandas", "matplotlib", "openpyxl"))):
        return Status(_("Data analysis"), _("Works"))
    words = _(
        "Agents cannot make charts or workbooks. In Mozi's source folder, run: pip install '.[analysis]'"
    )
    return Status(_("Data analysis"), words, "warning")
