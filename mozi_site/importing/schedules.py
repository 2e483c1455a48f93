"""cron/jobs.json, with each schedule respelled so that it names the same times here."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cronsim import CronSim
from django.utils.translation import gettext as _

from mozi_site.importing.found import OPENMOZI, Found, Task
from mozi_site.importing.reading import Settings, Unusable, document_of, folded, moment_of
from scheduling import cron
from tools.apply import Entry

_HOUSEKEEPING = ("dream", "heartbeat")
_WEEKS = {number: set(range(7 * number - 6, min(7 * number, 31) + 1)) for number in range(1, 6)}


def read(found: Found, path: Path) -> None:
    if not path.is_file():
        return
    jobs = document_of(path).get("jobs") or []
    if not isinstance(jobs, list):
        raise Unusable(_("%(path)s: “jobs” should be a list.") % {"path": path})
    for number, given in enumerate(jobs, 1):
        with found.left.of(f"jobs › {given.get('name', number) if isinstance(given, dict) else number}"):
            found.tasks.append(_task(found, Settings(given, "job", variables=False)))


def _task(found: Found, job: Settings) -> Task:
    payload, name = job.part("payload"), job.text("name", "id")
    kind = {"agentturn": "agent", "systemevent": "reminder"}.get(folded(payload.text("kind") or "agentTurn"))
    if kind == "reminder" and name in _HOUSEKEEPING:
        raise Unusable(_("It is %(system)s's own housekeeping.") % {"system": found.system})
    if not kind:
        raise Unusable(_("Its kind, %(kind)s, is unknown.") % {"kind": payload.text("kind")})
    fields = {
        "name": name[:200],
        "kind": kind,
        "message": payload.text("message"),
        "schedule": _schedule(found, job.part("schedule"), job.part("state")),
    }
    if timeout := payload.take("timeoutSeconds"):
        fields["timeout"] = timeout
    channel, _colon, to = payload.text("sessionKey").partition(":")
    channel, to = payload.text("originChannel") or channel, payload.text("originChatId") or to
    if not channel and payload.flag("deliver", False):
        channel, to = payload.text("channel"), payload.text("to")
    created = moment_of(job.take("createdAtMs"), UTC)
    return Task(fields, payload.text("model"), channel, to, job.flag("enabled", True), created)


def _schedule(found: Found, given: Settings, state: Settings) -> Entry:
    zone = {"time_zone": found.zone.key}
    match given.text("kind").lower():
        case "at":
            if not (at := moment_of(given.take("atMs"), UTC)) or at <= datetime.now(UTC):
                raise Unusable(_("Its one time has passed."))
            return {"at": at.isoformat(), **zone}
        case "every":
            if not re.fullmatch(r"\d+000", every := given.text("everyMs").removesuffix(".0")):
                raise Unusable(_("Its interval is not a whole number of seconds."))
            anchor = moment_of(given.take("anchorMs") or state.take("nextRunAtMs"), UTC)
            return {"every": int(every[:-3]), "anchor": anchor and anchor.isoformat(), **zone}
        case "cron" if found.system == OPENMOZI:  # it stored a zone, and ran in the host's
            return {"cron": _from_openmozi(given.text("expr")), **zone}
        case "cron":
            return {
                "cron": _from_croniter(given.text("expr")),
                "time_zone": given.text("tz") or found.zone.key,
            }
    raise Unusable(_("Its schedule is of an unknown kind."))


def _from_openmozi(expression: str) -> str:
    """There the day and the weekday must both match. Here either is enough, unless one starts with a star."""
    if "7" in "".join(expression.split()[-1:]):
        raise Unusable(
            _("“%(expression)s” names weekday 7, and in OpenMozi Sunday is 0. Add it again as you mean it.")
            % {"expression": expression}
        )
    *clock, day, month, weekday = cron.read(expression).split()
    if day.startswith("*") or weekday.startswith("*"):
        return " ".join([*clock, day, month, weekday])
    parsed: Any = CronSim(f"0 0 {day} * {weekday}", datetime.now(UTC))
    weekdays = {number % 7 for number in parsed.weekdays if isinstance(number, int)}
    weeks = [number for number, days in _WEEKS.items() if days <= parsed.days]
    if len(weekdays) == 7:
        return " ".join([*clock, day, month, "*"])
    if len(weeks) == len(_WEEKS):
        return " ".join([*clock, "*", month, weekday])
    if weekdays and parsed.days == {day for number in weeks for day in _WEEKS[number]}:
        nth = ",".join(f"{name}#{number}" for number in weeks for name in sorted(weekdays))
        return " ".join([*clock, "*", month, nth])
    raise Unusable(
        _("“%(expression)s” runs only when both its day and its weekday match, which cron cannot say.")
        % {"expression": expression}
    )


def _from_croniter(expression: str) -> str:
    """There a sixth field is the seconds, and a day such as */2 is an alternative to the weekday."""
    fields = expression.split()
    *clock, day, month, weekday = cron.read(" ".join([*fields[5:], *fields[:5]])).split()
    if "*" not in (day, weekday):
        day, weekday = day.replace("*", "1-31"), weekday.replace("*", "0-6")
    return " ".join([*clock, day, month, weekday])
