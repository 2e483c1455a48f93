import functools
from collections.abc import Awaitable, Callable

from tools.base import ToolError
from tools.documents.errors import DocumentError


def explained[**P, T](function: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """Tell the model, in short, why a file, a command or an address failed."""

    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await function(*args, **kwargs)
        except DocumentError as error:
            raise ToolError(f"{error}.") from None
        except OSError as error:
            if isinstance(error, TimeoutError) and not error.args:
                raise
            where = f": {str(error.filename)[:200]}" if error.filename else "."
            raise ToolError(f"{str(error.strerror or error).rstrip('.')}{where}") from None

    return call
