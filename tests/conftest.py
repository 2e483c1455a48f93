import os
import shutil
from contextlib import ExitStack

import pytest
from django.test import Client
from hypothesis import settings as hypothesis_settings

from mozi_site.server.node import ROLES, Node
from tests.support import services
from tests.support.emulator import ModelEmulator
from tests.support.process import Installation
from tests.support.site import Site, fall_silent, serve
from tools import runtime
from tools.hooks import manager

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def web_server():
    return serve()


@pytest.fixture(scope="session")
def site_url(web_server):
    return f"http://127.0.0.1:{web_server.listening_addresses[0][1]}"


@pytest.fixture(autouse=True)
def home(settings, tmp_path_factory):
    settings.MOZI_HOME = tmp_path_factory.mktemp("home")
    return settings.MOZI_HOME


@pytest.fixture
def model():
    with ModelEmulator() as emulator:
        yield emulator


@pytest.fixture
def site(transactional_db, web_server, site_url, model, home):
    """A running Mozi with every role's services. Beat does not run: call a periodic task yourself."""
    running, node = Site(site_url, model), Node(ROLES)
    node.start()
    yield running
    for user in running.users:
        user.closing.close()
    node.stop()
    runtime.wait_for(fall_silent(web_server))


@pytest.fixture
def li(site):
    return site.user("li")


@pytest.fixture
def extend():
    """Registers an object with @hook methods for one test, as a plugin would be."""
    from tools import configuration

    with ExitStack() as stack:

        def register(extension):
            manager.register(extension)
            stack.callback(manager.unregister, extension)
            configuration.changed()

        yield register


@pytest.fixture
def installation(tmp_path):
    made = Installation(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def new_postgres_database():
    with services.Postgres() as postgres:
        yield postgres.create_database


@pytest.fixture
def cluster(tmp_path, new_postgres_database):
    """An installation on PostgreSQL and Redis."""
    with services.Redis() as redis:
        made = Installation(tmp_path, DATABASE_URL=new_postgres_database(), REDIS_URL=redis.url)
        yield made
        made.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    # Playwright's synchronous API runs a loop in this thread, which Django would take for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser")
        )


@pytest.fixture
def page(browser, request):
    """A page that fails its test if a script throws."""
    if "site" in request.fixturenames:
        request.getfixturevalue("site")  # first, so that it outlasts the page
    context, errors = browser.new_context(locale="en-US"), []
    context.set_default_timeout(30_000)
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert not errors


@pytest.fixture
def log_in(site, page, settings):
    """Opens a path as this user, without the login form."""

    def as_user(user, path="/"):
        (client := Client()).force_login(user.person, "django.contrib.auth.backends.ModelBackend")
        name = settings.SESSION_COOKIE_NAME
        page.context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": site.url}])
        page.goto(site.url + path)
        return page

    return as_user
