from typing import Any

from celery.concurrency import thread
from celery.concurrency.base import apply_target

from tools.instant import InstantTask


class Pool(thread.TaskPool):
    """Celery's thread pool, which instant tasks bypass."""

    def on_apply(
        self,
        target: Any,
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **options: Any,
    ) -> Any:
        run = apply_target if isinstance(self.app.tasks[args[0]], InstantTask) else super().on_apply
        return run(target, args, kwargs, callback, accept_callback)
