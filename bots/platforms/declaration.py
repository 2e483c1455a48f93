"""What a platform says about itself without loading its SDK."""

from collections.abc import Sequence
from dataclasses import dataclass

from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Field:
    """One setting of a bot: a key in the apply file, and a field in the admin. Its default gives its type."""

    name: str
    label: StrOrPromise
    default: str | int | bool = ""
    required: bool = False
    secret: bool = False
    address: bool = False  # secrets are sent there, so the admin asks for them again when it changes
    schemes: Sequence[str] = ()  # it is a URL, with one of these
    choices: Sequence[str] = ()
    help: StrOrPromise = ""
    variable: str = ""  # the environment variable that seeds it


@dataclass(frozen=True)
class Action:
    """A button on the bot's admin page. The connected adapter's `act` receives it."""

    name: str
    label: StrOrPromise
    asks: StrOrPromise = ""  # the label of a value to type, if it needs one


@dataclass(frozen=True)
class Platform:
    id: str
    label: StrOrPromise
    adapter: str  # the class's dotted path; its module is imported on first use, off the loop
    fields: Sequence[Field]
    account: str = ""  # the field that names the account, which two enabled bots may not share
    vouches: bool = False  # it says whether a sender belongs to the organisation
    writes_first: bool = False  # it can send to a TO_PERSON chat: a member who has not written in private
    callback: bool = False  # it sends HTTP requests to /bots/NAME/callback
    exclusive: bool = False  # a second connection would displace the first, so Test reports on that one
    actions: Sequence[Action] = ()
    order: int = 100  # in lists of platforms
