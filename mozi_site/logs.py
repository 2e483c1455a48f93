import logging
from logging.handlers import RotatingFileHandler

from filelock import FileLock

from tools.redaction import redact


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class SharedFile(RotatingFileHandler):
    """A rotating log for several processes: each opens it under a lock, for one record."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with FileLock(f"{self.baseFilename}.lock", timeout=1):
                super().emit(record)
                if stream := self.stream:
                    self.stream = None
                    stream.close()
        except OSError:
            self.handleError(record)
