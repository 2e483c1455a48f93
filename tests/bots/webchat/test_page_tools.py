"""Files, approvals and modes."""

from playwright.sync_api import expect

from agents.models import Approval, AuditEvent, Conversation
from agents.models.conversation import workspace_folder
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.webchat import answers, come_back, png, say

GIVE_FILE = """(target, [type, name, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name));
    const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def write(path):
    return Say(calls=[Call("write_file", {"path": path, "content": "<b>one</b>\n"})])


def workspace():
    return workspace_folder(Conversation.objects.filter(person__username="li").first().space_id)


def test_pasted_and_dropped_files_are_sent_and_listed_in_the_panel(li, model, log_in):
    page = log_in(li)
    page.locator("#text").evaluate(GIVE_FILE, ["paste", "shot.png", list(png())])
    page.locator("#chat").evaluate(GIVE_FILE, ["drop", "笔记.txt", list("你好".encode())])
    say(page, "look")
    expect(answers(page)).to_have_count(1)
    assert model.requests[0].image_count == 1
    assert Conversation.objects.count() == 1
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".user .chip")).to_contain_text("笔记.txt")
    page.get_by_role("button", name="Files", exact=True).click()
    page.click("#entries >> text=attachments")
    page.click("#entries >> text=笔记.txt")
    expect(page.locator("dialog pre")).to_have_text("你好")
    with page.expect_download() as download:
        page.click("dialog >> text=Download")
    assert download.value.path().read_text() == "你好"


def test_a_browser_may_keep_an_attachment_only_for_its_owner(site, li):
    address = f"/api/attachments/{li.chat().upload('a.png', png()).json()['id']}"
    kept = {"If-None-Match": li.http.get(address).headers["ETag"]}
    assert li.http.get(address, headers=kept).status_code == 304
    assert site.user("wang").http.get(address, headers=kept).status_code == 404


def test_a_file_past_the_limit_is_refused_before_it_is_uploaded(li, log_in, settings):
    settings.MAX_UPLOAD_BYTES = 1024
    page = log_in(li)
    page.locator("#text").evaluate(GIVE_FILE, ["paste", "big.bin", [0] * 1025])
    expect(page.locator("#problem")).to_have_text("big.bin is too large. A file can be at most 1 KB.")
    assert not Conversation.objects.exists()


def test_pictures_from_the_workspace_are_shown_inline(li, model, log_in):
    chat = li.chat()
    chat.upload("图 1.png", png())
    sending = Say(calls=[Call("send_file", {"path": "attachments/图 1.png"})])
    model.script(sending, Say("![chart](/workspace/attachments/图%201.png)"))
    say(page := log_in(li, f"/c/{chat.id}"), "show it")
    expect(answers(page).locator("img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".attachments img")).to_have_js_property("naturalWidth", 40)


def test_an_approval_shows_its_diff_and_is_decided_by_button(li, model, log_in):
    model.script(write("no.txt"), write("yes.txt"), write("also.txt"), Say("Written."))
    say(page := log_in(li, f"/c/{li.chat().id}"), "write")
    card = page.locator("#messages .approval")
    expect(card.locator(".added").last).to_have_text("+<b>one</b>")
    card.get_by_role("button", name="Decline").click()
    expect(card).to_contain_text("yes.txt")
    page.reload()
    card.get_by_role("button", name="Always in this conversation").click()
    expect(answers(page)).to_have_text(["Written."])
    expect(page.locator(".fold:not(.tool) summary b")).to_have_text(["Declined", "Approved"])
    expect(page.locator("#open-approvals")).to_be_hidden()
    assert sorted(path.name for path in workspace().glob("*.txt")) == ["also.txt", "yes.txt"]


def test_an_approval_shows_characters_that_would_reorder_it(li, model, log_in):
    model.script(Say(calls=[Call("write_file", {"path": "a.txt", "content": "safe\u202e"})]))
    say(page := log_in(li, f"/c/{li.chat().id}"), "write")
    expect(page.locator("#messages .added").last).to_contain_text(r"+safe\u202e")


def test_an_approver_decides_from_the_list(site, li, model, log_in):
    site.agent.toolrule_set.create(tool="write_file", decision="ask", approvers=group("leads"))
    page = log_in(site.user("wang", groups=["leads"]))
    model.script(write("plan.txt"), Say("Written."))
    chat = li.chat()
    chat.post("write")
    chat.settle("waiting")
    come_back(page)
    page.click("#open-approvals")
    expect(page.locator("dialog")).to_contain_text("li asks to run write_file")
    expect(page.locator("dialog .approval button:not(.square)")).to_have_text(["Approve", "Decline"])
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("dialog")).to_contain_text("Nothing is waiting for you.")
    chat.settle()
    assert Approval.objects.get().decided_by.username == "wang"
    assert (workspace() / "plan.txt").exists()


def test_the_mode_is_chosen_within_what_the_agent_permits(site, li, model, log_in):
    site.change_agent(freest_mode="accept-edits")
    model.script(write("free.txt"), Say("Written."))
    page = log_in(li)
    expect(page.locator("#mode option")).to_have_count(3)
    page.select_option("#mode", "accept-edits")
    say(page, "write")
    expect(answers(page)).to_have_text(["Written."])
    say(page, "/plan")
    expect(page.locator("#mode-name")).to_have_text("Plan")
    page.select_option("#mode", "default")
    expect(page.locator("#mode-name")).to_have_text("Default")
    assert AuditEvent.objects.filter(action="mode set").count() == 3
    conversation = Conversation.objects.get()
    assert conversation.mode == "default"
    assert li.http.patch(f"/api/conversations/{conversation.pk}", json={"mode": "yolo"}).status_code == 403
