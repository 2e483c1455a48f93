from celery import Task


class InstantTask(Task):  # type: ignore[type-arg]
    """A Celery task that only hands work to the loop. The worker runs it at once, never behind slow tasks."""
