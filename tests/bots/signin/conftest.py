from contextlib import ExitStack

import pytest
import requests
from django.test import Client

from agents.people import create_roles
from mozi_site.apply import apply
from tests.support.factories import PersonFactory


@pytest.fixture
def open_door(transactional_db):
    """Starts a sign-in service as the method `work`, and gives it the verbs of a browser."""
    doors = []
    with ExitStack() as stack:

        def start(kind, **fields):
            doors.append(door := stack.enter_context(kind()))
            door.registered = "http://testserver/signin/work/callback"
            door.configure = lambda **changes: apply({"sign_in": [{"name": "work", **changes}]})
            door.configure(**door.method | {"create_accounts": True} | fields)

            def visit(client, **form):
                page = client.post("/signin/work", form)["Location"]
                return requests.get(page, allow_redirects=False).headers["Location"]

            door.visit, door.enter = visit, lambda client, **form: client.get(visit(client, **form))
            return door

        yield start
    assert [rule for door in doors for rule in door.violations] == []


@pytest.fixture
def staff(transactional_db):
    """The browsers of a superuser, `root`, and of someone with the admin role, `hr`."""
    create_roles()
    root, hr = Client(), Client()
    root.force_login(PersonFactory(username="root", admin=True))
    hr.force_login(PersonFactory(username="hr", groups=["admin"]))
    return root, hr
