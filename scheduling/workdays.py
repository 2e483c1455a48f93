"""Working days: a country's official calendar, and the admin's changes to it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils.translation import gettext as _
lazy import holidays

from scheduling.models import CalendarDay, current_policy
from tools import configuration


@dataclass(frozen=True)
class OfficialYear:
    working_days: frozenset[date]
    is_announced: bool  # false while a country that moves its holidays each year has not said how


@functools.lru_cache(maxsize=256)
def official_year(country: str, year: int) -> OfficialYear:
    # A make-up day at the end of December belongs to the next year's notice.
    official = holidays.country_holidays(country, years=[year, year + 1])
    days = (date(year, 1, 1) + timedelta(days=n) for n in range(366))
    moves_holidays = getattr(official, "has_substituted_holidays", False)
    return OfficialYear(
        frozenset(day for day in days if day.year == year and official.is_working_day(day)),
        not moves_holidays or year <= max(getattr(official, "special_public_holidays", [year])),
    )


@dataclass(frozen=True)
class Calendar:
    country: str
    changes: Mapping[date, bool]

    def is_working(self, day: date) -> bool:
        return self.changes.get(day, day in official_year(self.country, day.year).working_days)

    def warning(self, *years: int) -> str:
        """Says so if one of these years has no official data."""
        missing = [year for year in years if not official_year(self.country, year).is_announced]
        if not missing:
            return ""
        return _(
            "There is no official calendar for %(year)d (%(country)s) yet, so its moved holidays and make-up "
            "days are unknown. An admin can upgrade the “holidays” package, or add them as calendar days."
        ) % {"year": min(missing), "country": self.country}


@configuration.cached
def calendar() -> Calendar:
    return Calendar(current_policy().country, dict(CalendarDay.objects.values_list("date", "working")))
