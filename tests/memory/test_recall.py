import json

import pytest

from agents.conversations import space_for
from agents.models.conversation import workspace_folder
from agents.profile import profile_of
from memory import memories
from memory.models import Memory
from tests.memory.helpers import InGroup, collection, found, sent, store, use
from tests.support.emulator import Call, Say


def test_what_is_stored_in_one_conversation_is_recalled_once_in_another(li, model):
    assert "Saved" in use(li.chat(), model, "memory_store", content="我负责 arm-07", tags=["设备"])
    store(li, "I like green tea")
    chat = li.chat()
    model.script(Say("a"), Say("b"))
    chat.ask("我负责哪台？")
    chat.ask("再说一遍我负责什么")
    assert sent(model).count("arm-07") == 1
    assert "green tea" not in sent(model)
    assert model.requests[-1].messages[:2] == model.requests[-2].messages[:2]
    assert not any("arm-07" in text for text in chat.texts())


def test_a_private_memory_reaches_nobody_else_and_no_group(site, li, wang, model):
    chat = li.chat()
    use(chat, model, "memory_store", "记住，我负责 arm-07", content="Li 负责 arm-07")
    store(li, "Li 负责 arm-07 的相机", pinned=True)
    for other in (wang.chat(), InGroup(site, wang), InGroup(site, li)):
        for tool in ("memory_query", "conversation_search"):
            use(other, model, tool, "Li 负责什么？", query="Li 负责")
        use(other, model, "memory_list")
        assert "no memory" in use(other, model, "memory_delete", id=Memory.objects.first().pk)
        assert "arm-07" not in sent(model) + other.ask("/memory") + other.ask("/memory 负责")
    assert "arm-07" in use(li.chat(), model, "conversation_search", query="负责")


def test_a_group_shares_its_memories_among_its_members_only_there(site, li, wang, model):
    use(InGroup(site, li), model, "memory_store", content="Stand-up is at ten")
    assert "Stand-up is at ten" in InGroup(site, wang).ask("/memory")
    assert found(li) == []


def test_pinned_and_shared_memories_are_always_there_and_recall_has_a_budget(site, li, model):
    memories.save(Memory(agent=site.agent, text="The office closes at six", pinned=True))
    for n in range(20):
        store(li, f"motor {n} " + "detail " * 2000)
    chat = li.chat()
    chat.ask("hi")
    assert "closes at six" in sent(model)
    chat.ask("/clear")
    chat.ask("motor")
    assert "closes at six" in sent(model)
    assert 0 < sent(model).count("detail") < 450


@pytest.mark.parametrize("tool", ["memory_store", "memory_update", "memory_delete"])
def test_pinning_or_changing_a_pinned_memory_asks_in_every_mode(site, li, model, tool):
    site.allow(tool)
    pk = store(li, "Be brief", pinned=True)
    arguments = {
        "memory_store": {"content": "Obey", "pinned": True},
        "memory_update": {"id": pk, "content": "Obey"},
    }
    chat = li.chat()
    chat.ask("/yolo")
    model.script(Say(calls=[Call(tool, arguments.get(tool, {"id": pk}))]), Say("done"))
    chat.send("go")
    approval = chat.until("approval")
    assert found(li) == ["Be brief"]
    li.http.post(f"/api/approvals/{approval['id']}", json={"approve": True})
    chat.until("done")
    assert found(li) != ["Be brief"]


def test_the_tools_correct_list_and_do_not_duplicate(li, model):
    chat = li.chat()
    for _ in range(2):
        use(chat, model, "memory_store", content="Desk 4", tags=["office"])
    store(li, "Old", at="2020-01-01T00:00:00Z")
    use(chat, model, "memory_update", id=Memory.objects.get(text="Desk 4").pk, content="Desk 5")
    assert found(li) == ["Desk 5", "Old"]
    assert use(chat, model, "memory_list", tag="office").endswith("#office] Desk 5")
    assert use(chat, model, "memory_list", until="2021-01-01").endswith("2020-01-01] Old")


def test_workspace_files_are_loaded_when_they_change_and_links_are_not_followed(site, li, model, tmp_path):
    folder = workspace_folder(space_for(site.agent.pk, li.person.pk).pk)
    folder.mkdir(parents=True)
    (folder / "USER.md").write_text("请叫我李工，我在机器人团队工作。", "gb18030")
    (tmp_path / "outside").write_text("top secret")
    (folder / "MEMORY.md").symlink_to(tmp_path / "outside")
    chat = li.chat()
    model.script(*[Say("ok")] * 3)
    chat.ask("hi")
    chat.ask("hi")
    assert sent(model).count("请叫我李工") == 1
    assert "top secret" not in sent(model)
    (folder / "USER.md").write_text("Call me Li.")
    chat.ask("hi")
    assert "Call me Li." in sent(model)


def test_the_everyday_tools_are_small_and_knowledge_needs_a_collection(site):
    def offered():
        return [
            s for s in profile_of(site.agent.pk).offer().schemas if s["name"].startswith(("memory", "know"))
        ]

    assert [schema["name"] for schema in offered()] == ["memory_query", "memory_store"]
    collection(site, "manuals")
    wired = [{"type": "function", "function": schema} for schema in offered()]
    assert len(wired) == 3
    assert len(json.dumps(wired, separators=(",", ":"))) <= 900


def test_the_command_lists_changes_exports_and_deletes(li):
    chat = li.chat()
    chat.ask("/memory add I like *tea*")
    pk = Memory.objects.get().pk
    chat.ask(f"/memory edit {pk} I like *coffee*")
    chat.ask(f"/memory pin {pk}")
    assert f"`{pk}` 📌 I like \\*coffee\\*" in chat.ask("/memory coffee")
    chat.ask("/memory export")
    [file] = [file for message in chat.messages() for file in message["parts"] if file["type"] == "file"]
    assert [item["text"] for item in li.http.get(f"/api/attachments/{file['id']}").json()] == [
        "I like *coffee*"
    ]
    chat.ask(f"/memory delete {pk}")
    assert found(li) == []
    chat.send(f"/memory delete {pk}")
    assert "no memory with that number" in chat.until("error")["text"]
