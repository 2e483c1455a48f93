import json

from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission

from agents.models import Approval, AuditEvent
from agents.people import ROLES, create_roles
from memory.models import Memory
from mozi_site import apply
from tests.memory.helpers import collection, found, store, use
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually
from tests.tools.builtin import samples


def test_a_person_sees_edits_exports_and_forgets_their_own(li, wang, log_in):
    store(li, "我负责 arm-07 <script>alert(1)</script>", tags=["设备"])
    store(wang, "Wang's secret")
    page = log_in(li, "/memory")
    assert "<script>" in page.inner_text("main") and "secret" not in page.content()
    page.click("text=Edit or forget")
    page.fill("details[open] textarea", "我负责 arm-08")
    page.check("details[open] [name=pinned]")
    page.click("details[open] >> text=Save")
    page.click("text=Add a memory")
    page.fill("#new textarea", "x" * 2000)
    page.check("#new [name=pinned]")
    page.click("#new >> text=Save")
    assert "Unpin" in page.inner_text(".alert.error")
    assert page.input_value("#new textarea") == "x" * 2000
    with page.expect_download() as download:
        page.click("text=Export")
    [item] = json.loads(download.value.path().read_text())
    assert (item["text"], item["tags"], item["pinned"]) == ("我负责 arm-08", ["设备"], True)
    page.fill("[name=q]", "负责")
    with page.expect_navigation():
        page.press("[name=q]", "Enter")
    page.click("text=Edit or forget")
    page.click("button[name=delete]")
    page.wait_for_selector("text=The memory is forgotten.")
    assert found(li) == []


def test_other_peoples_memories_need_a_permission_and_are_audited(site, li, client):
    pk, staff = store(li, "a private matter"), site.user("staff", is_staff=True).person
    staff.user_permissions.set(Permission.objects.filter(codename__endswith="_memory"))
    client.force_login(staff)
    base = "/admin/memory/memory/"
    assert (
        client.post(
            f"{base}add/", {"agent": site.agent.pk, "text": "Lunch is at 12", "tags": "a，b"}
        ).status_code
        == 302
    )
    assert Memory.objects.get(space=None).tags == ["a", "b"]
    assert "private matter" not in client.get(base).text
    client.post(f"{base}{pk}/delete/", {"post": "yes"})
    assert found(li) == ["Lunch is at 12", "a private matter"]

    staff.user_permissions.add(Permission.objects.get(codename="others_memories"))
    assert "private matter" in client.get(base).text
    client.post(f"{base}{pk}/change/", {"text": "another matter"})
    assert Memory.objects.get(pk=pk).earlier == ["a private matter"]
    client.post(base, {"action": "delete_selected", "_selected_action": pk, "post": "yes"})
    assert found(li, "matter") == []
    events = AuditEvent.objects.filter(actor="staff", subject="mozi · li")
    assert {event.action for event in events} == {"memory read", "memory changed", "memory deleted"}
    assert "matter" not in str([*AuditEvent.objects.values(), *LogEntry.objects.values()])


def test_an_admin_uploads_watches_and_replaces_documents(site, admin, log_in, tmp_path):
    manuals = collection(site, "manuals")
    (tmp_path / "手册.pdf").write_bytes(samples.pdf("one", "two"))
    (tmp_path / "scan.pdf").write_bytes(samples.pdf(""))
    (tmp_path / "v2.txt").write_text("three")
    page = log_in(admin, f"/admin/memory/document/add/?collection={manuals.pk}")
    page.set_input_files("[name=uploads]", [tmp_path / "手册.pdf", tmp_path / "scan.pdf"])
    page.click("[name=_save]")
    page.wait_for_selector("text=Ready: 2 passages")
    page.wait_for_selector("text=probably scanned")
    page.click("text=手册.pdf")
    page.set_input_files("[name=uploads]", tmp_path / "v2.txt")
    page.click("[name=_save]")
    page.wait_for_selector("text=Ready: 1 passage")
    document = manuals.documents.get(name="手册.pdf")
    assert page.request.get(f"{site.url}/admin/memory/document/{document.pk}/file/").text() == "three"
    page.goto(f"{site.url}/admin/memory/collection/{manuals.pk}/delete/")
    page.click("#content form [type=submit]")
    eventually(lambda: not manuals.documents.exists())


def test_the_apply_file_round_trips(site, li):
    embedding = {"embedding_provider": "lab", "embedding_model": "bge-m3"}
    document = {
        "collections": [{"name": "pay", "agents": ["mozi"], "groups": ["hr"], **embedding}],
        "memory_settings": [{"agent": "mozi", "consolidate": False}],
        "shared_memories": [{"text": "Lunch is at 12", "agent": "mozi", "pinned": True, "tags": ["office"]}],
    }
    apply.apply(document)
    assert all(line.endswith("unchanged") for line in apply.apply(document))
    assert {name: apply.export()[name] for name in document} == document
    assert found(li, "lunch") == ["Lunch is at 12"]


def test_the_api_takes_a_login_cookie_only_with_its_csrf_token(site, li, log_in):
    store(li, "tea")
    page, address = log_in(li, "/memory"), f"{site.url}/api/memories"
    assert page.request.get(f"{address}?agent=mozi").json()["count"] == 1
    assert page.request.post(address, data={"agent": "mozi", "text": "x"}).status == 403
    assert li.http.get("/api/memories?agent=mozi", headers={"Authorization": "Bearer no"}).status_code == 401


def test_no_ready_made_role_reads_a_memory_anywhere(site, li, model, client):
    create_roles()
    site.agent.toolrule_set.create(tool="memory_query", decision="ask")
    chat = li.chat()
    use(chat, model, "memory_store", content="I have asthma")
    for call in (
        Call("memory_store", {"content": "My asthma pump is blue", "pinned": True}),
        Call("memory_query", {"query": "asthma"}),
    ):
        model.script(Say(calls=[call]), Say("Done."))
        chat.send("go")
        li.http.post(f"/api/approvals/{chat.until('approval')['id']}", json={"approve": True})
        chat.until("done")
    assert "pump is blue" in model.requests[-1].tool_results[0]
    site.agent.toolrule_set.create(tool="memory_store", decision="deny")

    client.force_login(site.user("staff", groups=ROLES).person)
    assert AuditEvent.objects.filter(action="tool call", subject__startswith="memory_").count() == 3
    for row in (*AuditEvent.objects.all(), *Approval.objects.all()):
        page = client.get(f"/admin/agents/{row._meta.model_name}/{row.pk}/change/")
        assert page.status_code == 200 and "asthma" not in page.text
    listing = client.get("/admin/memory/memory/")
    assert listing.status_code == 200 and "asthma" not in listing.text
