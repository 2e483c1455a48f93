import socket
import sys
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

import psutil
from django.conf import settings
from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from agents.models import Process
from bots.connector import status
from bots.models import Bot, Connection
from mozi_site import installation
from mozi_site.console.metrics import ACTIVE_STATES, active_turns
from mozi_site.management.base import BaseCommand
from mozi_site.server import running

CPU_SAMPLE_SECONDS = 0.3
NOT_RUNNING = 3  # as for a system service


class Command(BaseCommand):
    help = "Show the processes, their CPU and memory, the queue and the bots. It exits with 3 if Mozi is not running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, **options: Any) -> None:
        processes, turns, bots = [], dict.fromkeys(ACTIVE_STATES, 0), []
        if not (is_new := installation.is_new()):
            installation.migrate()
            processes, turns = _processes(), active_turns()
            bots = [_bot(bot, serving=bool(processes)) for bot in Bot.objects.order_by("name")]
        if options["json"]:
            facts = {"running": bool(processes), "home": str(settings.MOZI_HOME), "processes": processes}
            self.write_json(facts | {"turns": turns, "bots": bots})
        elif is_new:
            self.stdout.write(
                _("There is no installation in %(home)s yet. Run: mozi start") % {"home": settings.MOZI_HOME}
            )
        else:
            self._describe(processes, turns, bots)
        if not processes:
            sys.exit(NOT_RUNNING)

    def _describe(
        self, processes: list[dict[str, Any]], turns: dict[str, int], bots: list[dict[str, str]]
    ) -> None:
        self.stdout.write(_("Mozi is running.") if processes else _("Mozi is not running."))
        self.stdout.write(_("Home: %(home)s") % {"home": settings.MOZI_HOME})
        self.stdout.write(_("Turns: %(queued)d queued, %(running)d running, %(waiting)d waiting") % turns)
        if processes:
            self.stdout.write()
            self.write_table(
                ["PID", _("Host"), _("Roles"), _("Address"), "CPU", _("Memory"), _("Up")],
                [[p["pid"], p["host"], ",".join(p["roles"]), *_local_cells(p)] for p in processes],
            )
        if bots:
            self.stdout.write()
            self.write_table(
                [_("Bot"), _("Platform"), _("State"), _("Problem")],
                [[b["name"], b["platform"], Connection.Status(b["state"]).label, b["error"]] for b in bots],
            )


def _processes() -> list[dict[str, Any]]:
    host, found, local = socket.gethostname(), [], running.servers()
    for _record, process in local:
        with suppress(psutil.Error):
            process.cpu_percent()
    time.sleep(CPU_SAMPLE_SECONDS if local else 0)
    for record, process in local:
        with suppress(psutil.Error):
            found.append(
                {
                    "pid": record.pid,
                    "host": host,
                    "roles": record.roles,
                    "address": record.address,
                    "cpu_percent": process.cpu_percent(),
                    "memory_bytes": process.memory_info().rss,
                    "uptime_seconds": max(0, round(time.time() - process.create_time())),
                }
            )
    known = {record.pid for record, _process in local}
    # A lease outlasts a killed process by a few seconds.
    return found + [
        {"pid": row.pid, "host": row.host, "roles": row.roles.split(",")}
        for row in Process.alive().order_by("host", "pid")
        if row.host != host or (row.pid not in known and settings.REDIS_URL and psutil.pid_exists(row.pid))
    ]


def _local_cells(process: dict[str, Any]) -> list[object]:
    if "address" not in process:
        return [None] * 4
    return [
        process["address"],
        f"{process['cpu_percent']:.0f}%",
        f"{process['memory_bytes'] >> 20} MB",
        timedelta(seconds=process["uptime_seconds"]),
    ]


def _bot(bot: Bot, *, serving: bool) -> dict[str, str]:
    state, error = str(Connection.Status.ONLINE if serving and bot.enabled else Connection.Status.OFF), ""
    if bot.declared and serving:
        connection = status.current(bot)
        state, error = (
            connection.status,
            connection.error if connection.status == Connection.Status.DOWN else "",
        )
    return {"name": bot.name, "platform": bot.platform, "state": state, "error": error}
