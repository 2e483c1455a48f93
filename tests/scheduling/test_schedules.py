from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling import cron as expressions
from scheduling import schedules, workdays
from scheduling.models import CalendarDay, Policy
from scheduling.schedules import Schedule

SHANGHAI = ZoneInfo("Asia/Shanghai")


def times(schedule, after, count=3):
    after = schedules.read_time(after, SHANGHAI)
    read = schedules.read(schedule, SHANGHAI, after)
    schedules.check_it_comes(read, after)
    assert Schedule.load(read.dump()) == read
    return [moment.isoformat() for moment in read.times_after(after, count)]


def days(schedule, after, count=3):
    return [moment[5:10] for moment in times(schedule, after, count)]


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 9 * * 0", ["03-08", "03-15", "03-22"]),
        ("0 9 * * 7", ["03-08", "03-15", "03-22"]),
        ("0 9 * * sat-sun", ["03-07", "03-08", "03-14"]),
        ("0 9 10 * FRI", ["03-06", "03-10", "03-13"]),
        ("0 9 1 jun-aug ?", ["06-01", "07-01", "08-01"]),
        ("0 9 30 2 MON", ["02-01", "02-08", "02-15"]),
        ("0 9 L * *", ["03-31", "04-30", "05-31"]),
        ("０　９　＊　＊　１， ３", ["03-04", "03-09", "03-11"]),
        ("@monthly", ["04-01", "05-01", "06-01"]),
    ],
)
def test_cron_has_its_standard_meaning(cron, expected):
    assert days({"cron": cron}, "2026-03-02 12:00") == expected


def test_six_fields_start_with_seconds():
    assert times({"cron": "15,45 0 9 * * *"}, "2026-03-02 09:00:15", 2) == [
        "2026-03-02T09:00:45+08:00",
        "2026-03-03T09:00:15+08:00",
    ]


@pytest.mark.parametrize("cron", ["30 1 * * *", "0 30 1 * * *"])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2026-11-01T00:00-04:00", ["2026-11-01T01:30:00-04:00", "2026-11-02T01:30:00-05:00"]),
        ("2026-11-01T01:10-05:00", ["2026-11-02T01:30:00-05:00", "2026-11-03T01:30:00-05:00"]),
    ],
)
def test_a_daily_job_runs_at_the_first_of_a_repeated_time(cron, after, expected):
    assert times({"cron": cron, "time_zone": "America/New_York"}, after, 2) == expected


def test_a_daily_job_runs_once_when_its_time_is_skipped():
    assert times({"cron": "30 2 * * *", "time_zone": "America/New_York"}, "2026-03-08T00:00-05:00", 2) == [
        "2026-03-08T03:00:00-04:00",
        "2026-03-09T02:30:00-04:00",
    ]


@pytest.mark.parametrize(
    "typed",
    [
        "2030-01-05T09:00:00+08:00",
        "2030-01-05t01:00:00z",
        "2030-01-05 01:00 UTC",
        "2030-01-05T09:00",
        " 2030-01-05  09:00:00 ",
        "2030/1/5 9:00",
        "２０３０－０１－０５　０９：００",
        "2030年1月5日9点",
    ],
)
def test_times_are_read_as_people_type_them(typed):
    assert times({"at": typed}, "2026-01-01 00:00") == ["2030-01-05T09:00:00+08:00"]


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ({"cron": "every day"}, "five fields"),
        ({"cron": "0 25 * * *"}, "bad hour"),
        ({"cron": "0 9 * * 1#2/2"}, "not valid"),
        ({"cron": "*/90 * * * *"}, "Use “every”"),
        ({"cron": "0 9 30 2 *"}, "never comes"),
        ({"cron": "0 9 1 10 *", "days": "workdays"}, "never comes"),
        ({"cron": "1," * 300 + "1 * * * *"}, "at most 500"),
        ({"cron": 9}, "is text"),
        ({"cron": "0 9 * * *", "time_zone": "Asia/Atlantis"}, "Unknown time zone"),
        ({"cron": "0 9 * * *", "time_zone": "../../etc/passwd"}, "Unknown time zone"),
        ({"cron": "0 9 * * *", "days": "weekends"}, "only be “workdays”"),
        ({"cron": "0 9 * * *", "tz": "UTC"}, "no “tz”"),
        ({"cron": "0 9 * * *", "every": 60}, "exactly one"),
        ({}, "exactly one"),
        ("daily", "exactly one"),
        ({"at": "2020-01-01 09:00"}, "in the past"),
        ({"at": "2030-02-30 09:00"}, "not a real date"),
        ({"at": "2030-02-03"}, "not a real date and time"),
        ({"at": "9999-12-31 23:59"}, "not a real date"),
        *(({"every": bad}, "whole number of seconds") for bad in (0, -5, 0.5, True, "soon", 10**30)),
    ],
)
def test_a_bad_schedule_is_refused_with_the_reason(db, schedule, reason):
    with pytest.raises(ValidationError, match=reason):
        times(schedule, "2026-01-01 00:00")


@pytest.mark.parametrize("cron", ["0 9 * * *", "0 9 * * 1-5", "0 9 * * MON-FRI"])
def test_working_days_follow_the_official_calendar(db, cron):
    expected = ["09-30", "10-08", "10-09", "10-10", "10-12"]
    assert days({"cron": cron, "days": "workdays"}, "2026-09-30 08:00", 5) == expected


def test_an_admin_adds_and_removes_working_days(db):
    CalendarDay.objects.create(date=date(2026, 10, 9), working=False)
    CalendarDay.objects.create(date=date(2026, 10, 7), working=True)
    assert days({"cron": "0 9 * * *", "days": "workdays"}, "2026-09-30 10:00") == ["10-07", "10-08", "10-10"]


def test_another_country_has_its_own_working_days(db):
    Policy.objects.create(country="US")
    assert days({"cron": "0 9 * * *", "days": "workdays"}, "2026-11-25 08:00") == ["11-25", "11-27", "11-30"]
    assert not workdays.calendar().warning(2090)


def test_a_year_without_official_data_is_named(db):
    assert not workdays.calendar().warning(2026, 2027)
    assert "2090" in workdays.calendar().warning(2026, 2090)


# Moments shortly before clocks change: by an hour, by half an hour, at midnight, and not at all.
CHANGES = [
    ("America/New_York", datetime(2026, 3, 8, 7, tzinfo=UTC)),
    ("America/New_York", datetime(2026, 11, 1, 6, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2026, 10, 25, 1, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2026, 4, 4, 15, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2026, 10, 3, 15, 30, tzinfo=UTC)),
    ("America/Santiago", datetime(2026, 4, 5, 3, tzinfo=UTC)),
    ("America/Santiago", datetime(2026, 9, 6, 4, tzinfo=UTC)),
    ("Asia/Shanghai", datetime(2026, 9, 30, 12, tzinfo=UTC)),
]


def field(low, high, likely=()):
    """A cron field's text, and the numbers that it stands for."""
    everything = range(low, high + 1)
    number = st.sampled_from([*likely * 8, *everything])
    return st.one_of(
        st.just(("*", set(everything))),
        st.integers(2, high).map(lambda step: (f"*/{step}", set(everything[::step]))),
        st.sets(number, min_size=1, max_size=4).map(lambda some: (",".join(map(str, some)), some)),
        st.tuples(number, number).map(sorted).map(lambda r: (f"{r[0]}-{r[1]}", set(range(r[0], r[1] + 1)))),
    )


def brute_force(minute, hour, day, weekday, zone, start, end):
    """Watch a wall clock, minute by minute."""

    def matches(wall):
        by_date, by_name = wall.day in day[1], bool({wall.isoweekday(), wall.isoweekday() % 7} & weekday[1])
        either = not day[0].startswith("*") and not weekday[0].startswith("*")
        return wall.minute in minute[1] and wall.hour in hour[1] and (by_date + by_name > (not either))

    step, fixed = timedelta(minutes=1), not minute[0].startswith("*") and not hour[0].startswith("*")
    moment = start.replace(second=0) - timedelta(hours=3)
    latest = moment.astimezone(zone).replace(tzinfo=None)
    while (moment := moment + step) <= end:
        wall = moment.astimezone(zone).replace(tzinfo=None)
        passed = [latest + step * n for n in range(1, (wall - latest) // step + 1)] if fixed else [wall]
        latest = max(latest, wall)
        if moment > start and any(map(matches, passed)):
            yield moment


@settings(max_examples=250)
@given(
    field(0, 59, (0, 30)),
    field(0, 23, (0, 1, 2, 23)),
    st.just(("*", set(range(32)))) | field(1, 31, (1, 4, 5, 8)),
    st.just(("*", set(range(8)))) | field(0, 7),
    st.sampled_from(CHANGES),
    st.integers(-4 * 3600, 3600),
)
def test_cron_agrees_with_a_brute_force_clock(minute, hour, day, weekday, change, offset):
    zone, start = ZoneInfo(change[0]), change[1] + timedelta(seconds=offset)
    end = start + timedelta(hours=30)
    schedule = schedules.read({"cron": f"{minute[0]} {hour[0]} {day[0]} * {weekday[0]}"}, zone, start)
    expected = list(brute_force(minute, hour, day, weekday, zone, start, end))[:150]
    *found, following = [t.astimezone(UTC) for t in schedule.times_after(start, len(expected) + 1)]
    assert found == expected
    assert len(expected) == 150 or following > end


@given(st.integers(1, 200), st.lists(st.floats(0, 2000), max_size=20), st.sampled_from(CHANGES))
def test_an_interval_never_drifts(every, delays, change):
    start = change[1] - timedelta(seconds=1000)
    schedule = schedules.read({"every": every}, ZoneInfo(change[0]), start)
    for delay in delays:
        now = start + timedelta(seconds=delay)
        ticks = (start + timedelta(seconds=second) for second in range(every, 2300, every))
        assert schedule.next_after(now) == next(tick for tick in ticks if tick > now)


@pytest.mark.django_db
@settings(max_examples=40)
@given(st.dates(date(2026, 9, 21), date(2026, 10, 20)), field(0, 23))
def test_working_days_agree_with_a_brute_force_clock(first, hour):
    start = datetime(first.year, first.month, first.day, tzinfo=SHANGHAI)
    holidays = {date(2026, 9, 25), *(date(2026, 10, n) for n in range(1, 8))}
    expected = [
        moment
        for moment in (start + timedelta(hours=n) for n in range(1, 20 * 24))
        if moment.hour in hour[1]
        and (moment.date() == date(2026, 10, 10) or (moment.weekday() < 5 and moment.date() not in holidays))
    ]
    schedule = schedules.read({"cron": f"0 {hour[0]} * * *", "days": "workdays"}, SHANGHAI, start)
    assert schedule.times_after(start, len(expected)) == expected


@pytest.mark.parametrize("typed", ["america/new_york", "AMERICA/NEW_YORK", "America/New York"])
def test_a_zone_is_read_in_any_letter_case(typed):
    daily = {"cron": "0 9 * * *", "time_zone": typed}
    assert times(daily, "2030-01-01 00:00", 1) == ["2030-01-01T09:00:00-05:00"]


@pytest.mark.parametrize(
    ("cron", "said"),
    [
        ("30 9,18 * * *", "At 09:30, 18:30 every day"),
        ("0 0 9 * * 0-6", "At 09:00 every day"),
        ("0 9 * * 7,MON", "At 09:00 every Monday, Sunday"),
        ("0 9 15,1 * *", "At 09:00 on day 1, 15 of every month"),
        ("*/30 * * * *", "Every hour, at minute 0, 30"),
        ("0 9 1 * 1", "At 09:00 on the first day of month and on Monday"),
        ("0 9 * * 5L", "At 09:00 on the last Friday of the month"),
    ],
)
def test_cron_in_words(cron, said):
    assert expressions.in_words(cron) == said


def test_only_the_usual_expressions_have_words_in_chinese():
    with translation.override("zh-hans"):
        assert "星期五" in expressions.in_words("0 17 * * 5")
        assert expressions.in_words("0 9 * * 5L") == ""
