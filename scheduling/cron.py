"""Cron expressions. cronsim finds the wall-clock times; this module places them in a time zone."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils.dates import WEEKDAYS
from django.utils.translation import get_language, pgettext
from django.utils.translation import gettext as _

MAX_CHARACTERS = 500
_MOST_TIMES_LISTED = 6
_MACROS = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}
_SPELLINGS = str.maketrans({"?": "*", "、": ",", "–": "-", "—": "-", "~": "-"})
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def read(text: object, *, on_workdays: bool = False) -> str:
    """The expression in its plain spelling. Raises ValidationError with the reason."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise ValidationError(_("A cron expression is text of at most %d characters.") % MAX_CHARACTERS)
    plain = unicodedata.normalize("NFKC", text).translate(_SPELLINGS).strip().upper()
    fields = re.sub(r"\s*,\s*", ",", _MACROS.get(plain, plain)).split()
    if len(fields) not in (5, 6):
        raise ValidationError(
            _(
                "A cron expression has five fields (minute, hour, day, month, weekday), or six with seconds first."
            )
        )
    fields[-1] = re.sub(r"([1-6]|MON|TUE|WED|THU|FRI|SAT)-(?:SUN|0)\b", r"\1-7", fields[-1])
    parsed = _parse(fields)
    for field, size in zip(fields[-4::-1], (24, 60, 60), strict=False):
        if any(int(step) > size for step in re.findall(r"/(\d+)", field)):
            raise ValidationError(_("Cron cannot count in steps of “%s”. Use “every” instead.") % field)
    if on_workdays and fields[-3] == "*" and parsed.weekdays == {1, 2, 3, 4, 5}:
        fields[-1] = "*"  # both say "working days", and only the calendar knows the make-up weekends
    return " ".join(fields)


def _parse(fields: list[str]) -> CronSim:
    try:
        return CronSim(" ".join(fields), _ANY_TIME)
    except (CronSimError, AssertionError, TypeError) as error:
        details = {"expression": " ".join(fields), "reason": str(error).lower()}
    if details["reason"] == "bad day-of-month" and re.fullmatch("3[01]", fields[-3]):
        raise ValidationError(_("“%(expression)s” names a date that never comes.") % details)
    raise ValidationError(_("The cron expression “%(expression)s” is not valid: %(reason)s.") % details)


def in_words(expression: str) -> str:
    """The usual shapes in any language. cronsim explains the others, but only in English."""
    parsed, is_english = CronSim(expression, _ANY_TIME), (get_language() or "en").startswith("en")
    return _usual_shape(parsed, *expression.split()[-3:]) or (parsed.explain() if is_english else "")


def _usual_shape(parsed: CronSim, day: str, month: str, weekday: str) -> str:
    is_plain = month == "*" and "*" in (day, weekday) and not re.search("[L#]", day + weekday)
    if not is_plain or parsed.seconds != {0}:
        return ""
    listed = pgettext("between the items of a list", ", ").join
    if day == weekday == "*" and len(parsed.hours) == 24 and len(parsed.minutes) <= _MOST_TIMES_LISTED:
        return _("Every hour, at minute %(minutes)s") % {"minutes": listed(map(str, sorted(parsed.minutes)))}
    if len(parsed.hours) * len(parsed.minutes) > _MOST_TIMES_LISTED:
        return ""
    times = listed(f"{h:02}:{m:02}" for h in sorted(parsed.hours) for m in sorted(parsed.minutes))
    if day != "*":
        days = listed(map(str, sorted(parsed.days)))
        return _("At %(times)s on day %(days)s of every month") % {"times": times, "days": days}
    from_monday = {(number - 1) % 7 for number in parsed.weekdays if isinstance(number, int)}
    if len(from_monday) < 7:
        days = listed(str(WEEKDAYS[number]) for number in sorted(from_monday))
        return _("At %(times)s every %(weekdays)s") % {"times": times, "weekdays": days}
    return _("At %(times)s every day") % {"times": times}


def next_after(expression: str, zone: ZoneInfo, moment: datetime) -> datetime | None:
    """As in Debian's cron, a job with * for its minute or hour follows the clock through a change.

    Any other runs at the first of a repeated time, and as soon as a skipped time has passed.
    """
    follows_clock = any(field.startswith("*") for field in expression.split()[-5:-3])
    local = moment.astimezone(zone)
    found = []
    for fold in (0, 1) if follows_clock else (0,):
        # While an hour passes for the first time, all of its second passing is still to come.
        offset = min(local.utcoffset() or timedelta(), local.replace(fold=fold).utcoffset() or timedelta())
        for wall in CronSim(expression, (moment.astimezone(UTC) + offset).replace(tzinfo=None)):
            while not follows_clock and _is_skipped(wall, zone):
                wall = wall.replace(second=0) + timedelta(minutes=1)
            instant = wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
            if instant > moment and not _is_skipped(wall, zone):
                found.append(instant)
                break
    return min(found, default=None)


def _is_skipped(wall: datetime, zone: ZoneInfo) -> bool:
    return wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall
