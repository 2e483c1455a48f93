from django_stubs_ext import StrOrPromise


class Refused(Exception):
    """A request that is not carried out. The text tells the person why; the status is HTTP's."""

    def __init__(self, text: StrOrPromise, status: int = 400) -> None:
        super().__init__(str(text))
        self.status = status
