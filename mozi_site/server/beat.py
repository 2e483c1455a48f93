from django_celery_beat.models import PeriodicTask
from django_celery_beat.schedulers import DatabaseScheduler

from tools.hooks import collect


class Scheduler(DatabaseScheduler):
    """django-celery-beat's scheduler, holding exactly the tasks that the apps ask for."""

    def setup_schedule(self) -> None:
        wanted = {name: {"task": name, "schedule": seconds} for name, seconds in collect("periodic_tasks")}
        PeriodicTask.objects.exclude(name__in=wanted).delete()
        self.update_from_dict(wanted)
