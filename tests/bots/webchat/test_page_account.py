"""Logging in, the account menu and the error pages."""

from django.template.loader import render_to_string
from playwright.sync_api import expect

from tests.support.factories import PASSWORD
from tools.hooks import hook


def test_wrong_passwords_are_explained_and_then_locked_out(site, li, page):
    page.goto(site.url)
    page.get_by_label("Username").fill("li")
    for attempt in range(5):
        page.get_by_label("Password").fill("wrong")
        with page.expect_navigation():
            page.get_by_role("button", name="Log in").click()
        expect(page.locator("main")).to_contain_text("correct username" if attempt < 4 else "Wait 5 minutes")


def test_logging_in_leads_to_the_page_that_was_asked_for(site, page):
    site.user("root", admin=True)
    page.goto(f"{site.url}/admin/agents/agent/")
    page.get_by_label("Username").fill("root")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/admin/agents/agent/")


def test_the_menu_lists_personal_pages_and_the_admin_for_staff(site, li, log_in, extend):
    class Extension:
        @hook
        def personal_links(self, person):
            return [(f"Notes of {person}", "/notes")]

    extend(Extension())
    page = log_in(li)
    page.click("#account")
    expect(page.get_by_role("link", name="Notes of li")).to_have_attribute("href", "/notes")
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)
    log_in(site.user("root", admin=True)).click("#account")
    expect(page.get_by_role("link", name="Admin")).to_be_visible()


def test_the_language_and_time_zone_are_saved(li, log_in):
    page = log_in(li, "/preferences")
    page.get_by_label("Language").select_option("zh-hans")
    page.get_by_label("Time zone").select_option("Asia/Shanghai")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    li.person.refresh_from_db()
    assert li.person.time_zone == "Asia/Shanghai"


def test_the_password_is_changed(li, log_in):
    page = log_in(li, "/password")
    page.fill("[name=old_password]", PASSWORD)
    for name in ("new_password1", "new_password2"):
        page.fill(f"[name={name}]", "another long one")
    page.get_by_role("button", name="Change password").click()
    expect(page.locator("#toast")).to_have_text("Your password has been changed.")
    li.person.refresh_from_db()
    assert li.person.check_password("another long one")


def test_someone_elses_conversation_is_no_page(site, li, log_in):
    page = log_in(li, f"/c/{site.user('wang').chat().id}")
    expect(page.get_by_role("heading")).to_have_text("There is no such page")


def test_the_error_pages_need_no_request():
    assert "Something went wrong" in render_to_string("500.html")
    assert "You may not open this page" in render_to_string("403.html")
    assert "This form has expired" in render_to_string("403_csrf.html")
