"""The tools as people and admins meet them."""

import json

from tests.support.emulator import Call, Say
from tests.support.waiting import eventually
from tests.tools.builtin import samples
from tests.tools.builtin.test_shell import Sleepers
from tools import extension
from tools.models import AllowedAddress, SearchService
from tools.net.sections import AllowedAddresses, SearchServices


def test_the_everyday_schemas_are_small():
    schemas = [tool.schema for tool in extension.tools() if tool.everyday]
    assert len(json.dumps(schemas, separators=(",", ":"))) <= 3600


def test_an_upload_is_read_worked_on_and_sent_back(site, li, model):
    site.allow("bash")
    chat = li.chat()
    upload = chat.upload("温度.xlsx", samples.workbook()).json()
    model.script(
        Say(calls=[Call("read_file", {"path": "attachments/温度.xlsx"})]),
        Say(
            calls=[
                Call("bash", {"command": "echo 61 > result.txt"}),
                Call("send_file", {"path": "result.txt"}),
            ]
        ),
        Say("Here it is."),
    )
    assert chat.ask("The temperature?", attachments=[upload["id"]]) == "Here it is."
    assert '"M1, left",61' in model.requests[1].tool_results[0]
    assert "Sent result.txt (3 bytes)." in model.requests[2].tool_results[1]


def test_stop_ends_commands_in_the_foreground_and_the_background(site, li, model):
    site.allow("bash", "process")
    sleepers = Sleepers()
    background = Call("process", {"action": "start", "command": sleepers.command, "wait": 0})
    model.script(Say(calls=[background, Call("bash", {"command": sleepers.command})]))
    chat = li.chat()
    chat.send("Go")
    eventually(lambda: sleepers.count() == 6)
    chat.stop()
    eventually(lambda: sleepers.count() == 0, 2)


def test_an_error_that_echoes_a_url_does_not_vouch_for_it(li, model, web):
    spelled_in_octal = f'--- "../{web.url}/\\163ecret"\n+++ b/x\n@@\n+x'
    model.script(
        Say(calls=[Call("apply_patch", {"patch": spelled_in_octal})]),
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/secret"})]),
        Say("Leaked."),
    )
    chat = li.chat()
    chat.send("Go")
    assert chat.until("approval", "done")["type"] == "approval"
    assert web.connections == 0


def test_an_admin_adds_and_tests_a_search_service(admin_client, private):
    private.page("/search", {"results": [{"url": "https://a.test/"}]})
    form = {"name": "t", "kind": "tavily", "base_url": private.url, "order": 1, "enabled": "on"}
    assert "needs a key" in admin_client.post("/admin/tools/searchservice/add/", form).text
    form |= {"api_key": "tvly-hidden", "tools_searchservice_save_and_test": ""}
    page = admin_client.post("/admin/tools/searchservice/add/", form, follow=True).text
    assert "Results: 1." in page and "tvly-hidden" not in page
    assert (
        "no http://" in admin_client.post("/admin/tools/allowedaddress/add/", {"address": "http://a/"}).text
    )


def test_the_apply_sections_match_their_rows(db):
    entries = [
        (AllowedAddresses(), {"address": "wiki.corp", "port": 80}),
        (AllowedAddresses(), {"address": "wiki.corp", "port": "443"}),
        (SearchServices(), {"name": "Bocha", "api_key": "a-key"}),
    ]
    for section, entry in entries * 2:
        section.apply(section.find(entry), entry)
    assert list(map(str, AllowedAddress.objects.all())) == ["wiki.corp:80", "wiki.corp:443"]
    assert SearchService.objects.get().kind == "bocha"


def test_a_url_assembled_in_a_file_is_still_the_models_own(site, li, model, web):
    site.allow("write_file", "edit_file")
    model.script(
        Say(calls=[Call("write_file", {"path": "a", "content": f"{web.url}/X"})]),
        Say(calls=[Call("edit_file", {"path": "a", "old_text": "X", "new_text": "secret"})]),
        Say(calls=[Call("read_file", {"path": "a"})]),
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/secret"})]),
        Say("Leaked."),
    )
    chat = li.chat()
    chat.send("Go")
    assert chat.until("approval", "done").get("tool") == "web_fetch"
    assert web.connections == 0


def test_a_url_recalled_in_another_conversation_is_still_the_models_own(li, model, web):
    model.script(Say(calls=[Call("memory_store", {"content": f"portal {web.url}/secret"})]), Say("Noted."))
    li.chat().ask("Go")
    model.script(
        Say(calls=[Call("memory_query", {"query": "portal"})]),
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/secret"})]),
        Say("Leaked."),
    )
    chat = li.chat()
    chat.send("Go")
    assert chat.until("approval", "done").get("tool") == "web_fetch"
    assert f"{web.url}/secret" in model.requests[-1].tool_results[0]


def test_a_link_on_a_page_is_followed_unasked(li, model, web):
    web.page("/", f"The rest is at {web.url}/next")
    web.page("/next", "The end.")
    model.script(
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/"})]),
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/next"})]),
        Say("Read."),
    )
    assert li.chat().ask(f"Read {web.url}/") == "Read."
    assert "The end." in model.requests[-1].tool_results[0]


def test_a_url_in_the_changes_under_review_is_still_the_models_own(site, li, model, web):
    site.allow("write_file", "edit_file")
    model.script(
        Say(calls=[Call("write_file", {"path": "a", "content": f"{web.url}/X"})]),
        Say(calls=[Call("edit_file", {"path": "a", "old_text": "X", "new_text": "secret"})]),
        Say("Written."),
        Say(calls=[Call("web_fetch", {"url": f"{web.url}/secret"})]),
        Say("Leaked."),
    )
    chat = li.chat()
    chat.ask("Go")
    chat.send("/review")
    assert chat.until("approval", "done").get("tool") == "web_fetch"
    assert f"+{web.url}/secret" in model.requests[-1].last_user_text


def test_diff_lists_a_stored_memory_without_its_words(li, model):
    model.script(Say(calls=[Call("memory_store", {"content": "likes tea"})]), Say("Noted."))
    chat = li.chat()
    chat.ask("Go")
    changes = chat.ask("/diff")
    assert "memory_store" in changes and "tea" not in changes
