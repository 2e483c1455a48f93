"""Finds the pages in the URL conf and the admin, so that a new one is checked unasked."""

import re
from html.parser import HTMLParser

import pytest
from django.contrib import admin
from django.urls import reverse
from playwright.sync_api import expect

from tests.support.company import furnish
from tests.support.platforms.dingtalk import DingTalk
from tests.support.process import ROOT
from tests.support.routes import routes

AXE = ROOT / "tests/node_modules/axe-core/axe.min.js"
VIOLATIONS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations.flatMap(
    ({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`))"""
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 740}
LOOKS = [(PHONE, "light"), (PHONE, "dark"), (DESKTOP, "light"), (DESKTOP, "dark")]
ARE_NO_PAGES = ("/api/", "/v1/", "/admin/search/", "/links/offer")
NAMES_A_MODEL_OR_FIELD = re.compile("(app|model|field|fieldset|column)-")


class Markup(HTMLParser):
    """The kinds of element on a page: tags with their type and classes."""

    def __init__(self, html):
        super().__init__()
        self.kinds = set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        classes = (dict(attrs).get("class") or "").split()
        styled = {name for name in classes if not NAMES_A_MODEL_OR_FIELD.match(name)}
        self.kinds.add((tag, dict(attrs).get("type"), frozenset(styled)))


def addresses():
    yield from (route for route in routes() if "<" not in route and not route.startswith(ARE_NO_PAGES))
    for model in admin.site._registry:
        if row := model._default_manager.order_by("pk").last():
            yield reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[row.pk])


def unlike(pages):
    """The admin's hundred pages are made of the same parts. These few have every part between them."""
    unseen = set().union(*pages.values())
    while unseen:
        yield (address := max(pages, key=lambda address: len(pages[address] & unseen)))
        unseen -= pages[address]


def wear(page, size, scheme):
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")


def faults_of(page):
    faults = page.evaluate(VIOLATIONS)
    page.set_viewport_size(PHONE)
    if page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth"):
        faults.append("scrolls sideways")
    return [f"{page.url} {fault}" for fault in faults]


@pytest.mark.timeout(900)
def test_every_page_is_accessible_fits_a_phone_and_loads_only_from_mozi(site, client, page, log_in):
    root, faults, pages = site.user("root", admin=True), [], {}
    client.force_login(root.person)
    with DingTalk() as platform:
        chat, *others = furnish(site, root, platform)
        for address in [*others, "/missing", *addresses()]:
            response = client.get(address)
            assert response.status_code < 500, address
            if response.status_code in (200, 404) and "html" in response["Content-Type"]:
                pages[address] = Markup(response.text).kinds
            if 'id="searchbar"' in response.text:
                assert client.get(address, {"q": "a"}).status_code == 200, address
        assert len(pages) > 2 * len(admin.site._registry)

        page.add_init_script(path=AXE)
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
        page.on("response", lambda got: "/static/" in got.url and got.status > 399 and faults.append(got.url))
        for scheme, button, panel in [
            ("light", "#toggle-files", "#entries button"),
            ("dark", "#account", "#account-menu"),
            ("dark", "#open-approvals", "dialog .approval"),
        ]:
            wear(page, DESKTOP, scheme)
            expect(log_in(root, chat).locator(".hljs-comment")).to_be_attached()
            page.press(button, "Enter")
            expect(page.locator(panel).first).to_be_visible()
            faults += faults_of(page)
        for address in unlike(pages):
            # Each page has one of the looks, and always the same one.
            wear(page, *LOOKS[len(re.sub(r"/\d+(/|$)", "", address)) % len(LOOKS)])
            page.goto(site.url + address)
            expect(page.locator("h1:not(:empty)").first).to_be_attached()
            faults += faults_of(page)
    assert not faults, "\n".join(faults)


def test_the_admin_is_worked_by_keyboard(site, log_in):
    page = log_in(site.user("root", admin=True), "/admin/agents/agent/add/")
    page.get_by_role("button", name="Sampling").press("Enter")
    expect(page.get_by_label("Temperature")).to_be_visible()
    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Menu").press("Space")
    page.get_by_role("button", name="root").press("Enter")
    page.get_by_role("button", name="Dark").press("Enter")
    page.goto(site.url)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
