from django.utils import timezone
from django_celery_beat.models import PeriodicTask
from django_celery_beat.schedulers import DatabaseScheduler

from tools import runtime
from tools.hooks import collect


class Scheduler(DatabaseScheduler):
    """django-celery-beat's scheduler, holding exactly the tasks that the apps ask for."""

    def setup_schedule(self) -> None:
        wanted = {name: {"task": name, "schedule": seconds} for name, seconds in collect("periodic_tasks")}
        PeriodicTask.objects.exclude(name__in=wanted).delete()
        # Left by a clock that was ahead, this would hold its task up until that time came.
        PeriodicTask.objects.filter(last_run_at__gt=timezone.now()).update(last_run_at=None)
        self.update_from_dict(wanted)

    def schedule_changed(self) -> bool:
        """Nobody else edits it, and asking would open a connection several times for each tick."""
        return False

    def tick(self) -> float:
        try:
            return float(super().tick())
        finally:
            runtime.release_connection()
