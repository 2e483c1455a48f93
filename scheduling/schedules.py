"""When a job runs: reading a schedule as it was typed, and finding its times."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext as _

from agents.models.people import validate_time_zone
from scheduling import cron, workdays

INSTANT = timedelta(microseconds=1)
WORKDAYS = "workdays"
LONGEST_INTERVAL = 366 * 86400
_KEYS = ("at", "every", "cron", "time_zone", "days", "anchor")
_LAST_YEAR = 2999
_WORKDAY_HORIZON = timedelta(days=366 * 12)
_DATE = re.compile(r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)[日号]?[\sT]*")


@dataclass(frozen=True)
class Schedule:
    """Every time here is in UTC: Python compares two times of one zone by their wall clocks."""

    zone: ZoneInfo
    at: datetime | None = None
    every: int = 0
    anchor: datetime | None = None
    cron: str = ""
    on_workdays: bool = False

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Schedule:
        at, anchor = (
            datetime.fromisoformat(stored[key]).astimezone(UTC) if key in stored else None
            for key in ("at", "anchor")
        )
        zone = ZoneInfo(stored["time_zone"])
        return cls(zone, at, stored.get("every", 0), anchor, stored.get("cron", ""), "days" in stored)

    def dump(self) -> dict[str, Any]:
        at, anchor = (t and t.astimezone(self.zone).isoformat() for t in (self.at, self.anchor))
        values = (at, self.every, self.cron, self.zone.key, self.on_workdays and WORKDAYS, anchor)
        return {key: value for key, value in zip(_KEYS, values, strict=True) if value}

    def candidate_after(self, moment: datetime) -> datetime | None:
        """The next time, whether or not its day is a working one."""
        if self.at:
            return self.at if self.at > moment else None
        if self.anchor:
            step = timedelta(seconds=self.every)
            return self.anchor + step * max(0, (moment - self.anchor) // step + 1)
        return cron.next_after(self.cron, self.zone, moment)

    def next_after(self, moment: datetime) -> datetime | None:
        found = self.candidate_after(moment)
        if not self.on_workdays:
            return found
        calendar = workdays.calendar()
        while found and found - moment < _WORKDAY_HORIZON:
            if calendar.is_working(day := found.astimezone(self.zone).date()):
                return found
            midnight = datetime.combine(day + timedelta(days=1), time(), self.zone).astimezone(UTC)
            found = self.candidate_after(max(found, midnight - INSTANT))
        return None

    def times_after(self, moment: datetime, count: int) -> list[datetime]:
        """The next runs, in the schedule's own zone."""
        return [found.astimezone(self.zone) for found in islice(self.times(moment), count)]

    def times(self, moment: datetime) -> Iterator[datetime]:
        while (found := self.next_after(moment)) and found.year <= _LAST_YEAR:
            yield (moment := found)


def read(typed: object, zone: ZoneInfo, now: datetime, earlier: Schedule | None = None) -> Schedule:
    """Raises ValidationError with the reason. An interval that stays the same keeps its earlier anchor."""
    given = {k: v for k, v in typed.items() if v not in (None, "")} if isinstance(typed, dict) else {}
    if unknown := [str(key)[:50] for key in given if key not in _KEYS]:
        details = {"key": unknown[0], "keys": ", ".join(_KEYS)}
        raise ValidationError(_("A schedule has no “%(key)s”. It can have: %(keys)s.") % details)
    if len(given.keys() & {"at", "every", "cron"}) != 1:
        raise ValidationError(_("A schedule needs exactly one of “at”, “every” and “cron”."))
    if "time_zone" in given:
        zone = _read_zone(given["time_zone"])
    on_workdays = "days" in given
    if on_workdays and (_plain(given["days"]).lower() != WORKDAYS or "at" in given):
        raise ValidationError(_("“days” can only be “workdays”, and only for a job that repeats."))
    if "anchor" in given and "every" not in given:
        raise ValidationError(_("“anchor” goes only with “every”."))
    if "at" in given:
        return Schedule(zone, at=read_time(given["at"], zone))
    if "cron" in given:
        return Schedule(zone, cron=cron.read(given["cron"], on_workdays=on_workdays), on_workdays=on_workdays)
    every = _read_seconds(given["every"])
    anchor = earlier.anchor if earlier and earlier.every == every else now + timedelta(seconds=every)
    if "anchor" in given:
        anchor = read_time(given["anchor"], zone)
    return Schedule(zone, every=every, anchor=anchor and anchor.astimezone(UTC), on_workdays=on_workdays)


def check_it_comes(schedule: Schedule, now: datetime) -> None:
    if schedule.at and schedule.at <= now:
        at, clock = (f"{t.astimezone(schedule.zone):%Y-%m-%d %H:%M:%S}" for t in (schedule.at, now))
        details = {"time": at, "now": clock, "zone": schedule.zone.key}
        raise ValidationError(_("%(time)s is in the past: it is now %(now)s in %(zone)s.") % details)
    if not schedule.next_after(now):
        raise ValidationError(_("This schedule names a date that never comes."))


def read_time(typed: object, zone: ZoneInfo) -> datetime:
    """A date and a time of day. Without an offset it is in `zone`."""
    text = _DATE.sub(r"\1-\2-\3 ", _plain(typed).upper())
    text = re.sub(r"(\d)[点时](\d\d?)?分?$", lambda match: f"{match[1]}:{match[2] or 0}", text)
    text = re.sub(r"\s*(?:UTC|GMT)$", "Z", text)
    with suppress(ValueError):
        if ":" in text and (found := parse_datetime(text)) and 1970 <= found.year <= _LAST_YEAR:
            return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    raise ValidationError(
        _("“%s” is not a real date and time. Write one such as 2030-01-31 09:00.") % _plain(typed)
    )


def _read_zone(typed: object) -> ZoneInfo:
    name = _plain(typed).replace(" ", "_")
    try:
        validate_time_zone(name)
    except ValidationError:
        if not (spelt := [known for known in available_timezones() if known.lower() == name.lower()]):
            raise
        name = spelt[0]
    return ZoneInfo(name)


def _read_seconds(typed: object) -> int:
    if (match := re.fullmatch(r"(\d+)(?:\.0*)?", _plain(typed))) and 1 <= int(match[1]) <= LONGEST_INTERVAL:
        return int(match[1])
    raise ValidationError(_("“every” is a whole number of seconds, from 1 to %d.") % LONGEST_INTERVAL)


def _plain(typed: object) -> str:
    return unicodedata.normalize("NFKC", str(typed).strip()[:100])
