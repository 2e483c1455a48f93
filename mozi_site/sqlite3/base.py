"""Django's SQLite backend with a pool. Each request has a new thread, and opening a connection parses the schema."""

from collections import defaultdict
from sqlite3 import Connection
from typing import Any

from django.db.backends.sqlite3 import base

MAX_IDLE = 8

_idle: defaultdict[str, list[Connection]] = defaultdict(list)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._pool = _idle[str(conn_params["database"])]
        try:
            return self._pool.pop()
        except IndexError:
            return super().get_new_connection(conn_params)

    def _close(self) -> None:
        if (
            self.connection
            and not (self.connection.in_transaction or self.errors_occurred)
            and len(self._pool) < MAX_IDLE
        ):
            self._pool.append(self.connection)
        else:
            super()._close()  # type: ignore[misc]
