from django.contrib import admin
from django_celery_beat import admin as beat_admin

# Mozi writes beat's schedule itself; editing it by hand could only break it.
for model in ("PeriodicTask", "IntervalSchedule", "CrontabSchedule", "SolarSchedule", "ClockedSchedule"):
    admin.site.unregister(getattr(beat_admin, model))
