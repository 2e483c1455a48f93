import pytest
from django.contrib.auth.models import Permission

from boards import tasks
from boards.models import Board, Status
from boards.ssh import target
from mozi_site.apply import apply, export
from mozi_site.apply_file import BadFile
from tests.boards.helpers import add_board
from tests.support.factories import PersonFactory
from tests.support.waiting import eventually, free_port


def test_registering_a_board_and_pinning_its_key(site, sshd, log_in):
    page = log_in(site.user("admin", admin=True), "/admin/boards/board/add/")
    entry = sshd.entry("arm-07", ros_domain_id=7)
    for name in ("name", "host", "port", "user", "private_key", "ros_domain_id", "setup_script"):
        page.fill(f"[name={name}]", str(entry[name]))
    page.get_by_role("button", name="Save and test").click()
    page.get_by_text(sshd.host_key).wait_for()
    assert Board.objects.get().host_key == "" and "Accepted" not in sshd.log.read_text()
    page.get_by_role("link", name="Pin this key").click()
    page.get_by_text("Save to pin it").wait_for()
    page.get_by_role("button", name="Save and test").click()
    assert sshd.setup_script in page.get_by_text("arm-07 works. Type:").inner_text()
    assert Board.objects.get().host_key == sshd.host_key
    assert sshd.private_key.splitlines()[1] not in page.content()


@pytest.mark.parametrize("change", ["host", "port", "host_key", "jump"])
def test_a_stored_password_does_not_follow_the_row_to_another_machine(db, admin_client, sshd, change):
    gateway = add_board(sshd.entry("gateway"))
    board = add_board(sshd.entry("arm-07", private_key="", password="sunrise"))
    moved = {
        change: {"host": "10.0.0.9", "port": 2222, "host_key": sshd.other_host_key, "jump": "gateway"}[change]
    }
    with pytest.raises(BadFile, match="enter the password again"):
        add_board({"name": "arm-07", **moved})
    form = {**sshd.entry("arm-07", private_key=""), "reserve_minutes": 60}
    url, edited = (
        f"/admin/boards/board/{board.pk}/change/",
        form | moved | ({"jump": gateway.pk} if change == "jump" else {}),
    )
    assert admin_client.post(url, form).status_code == 302
    assert b"enter the password again" in admin_client.post(url, edited).content
    assert Board.objects.get(pk=board.pk).target == board.target
    assert admin_client.post(url, edited | {"password": "another"}).status_code == 302


def test_the_apply_file(db, sshd):
    known_hosts_line = f"10.0.0.7 {sshd.host_key} root@arm"
    arm = sshd.entry(
        "arm-07", jump="gateway", host_key=known_hosts_line, tags=["Arms", "lab"], approvers=["leads"]
    )
    document = {"boards": [sshd.entry("gateway"), arm]}
    apply(document)
    assert apply(document) == ["boards › gateway: unchanged", "boards › arm-07: unchanged"]
    exported = export()["boards"][1]
    assert (exported["host_key"], exported["tags"], "private_key" in exported) == (
        sshd.host_key,
        "arms, lab",
        False,
    )
    mistakes = {
        "host_key": "AAAA",
        "private_key": sshd.host_key,
        "jump": "arm-07",
        "host": "root@x",
        "ros_domain_id": 999,
    }
    for field, value in mistakes.items():
        with pytest.raises(BadFile, match=f"gateway › {field}"):
            apply({"boards": [{"name": "gateway", field: value}]})


def test_the_fleet_page_is_refreshed_without_a_model(site, sshd, li, model, client):
    for name, fields in {"up": {}, "down": {"port": free_port()}, "unwatched": {"monitored": False}}.items():
        add_board(sshd.entry(name, **{"monitored": True, "groups": ["engineers"], **fields}))
    add_board(sshd.entry("classified"))
    li.chat().ask("/reserve up")
    tasks.refresh.delay()
    eventually(lambda: Status.objects.filter(checked_at__isnull=False).count() == 2)
    up, down, unwatched = (Status.objects.get(board__name=name) for name in ("up", "down", "unwatched"))
    assert (up.reachable, down.reachable, unwatched.reachable) == (True, False, None)
    assert 0 < up.disk <= 100 and up.load >= 0 and not model.requests

    viewer = PersonFactory(is_staff=True, groups=["engineers"])
    viewer.user_permissions.add(Permission.objects.get(codename="view_status"))
    client.force_login(viewer)
    page = client.get("/admin/boards/status/").content.decode()
    assert ">Li<" in page and "Connection refused" in page and "classified" not in page
    for action in ("check_now", "release"):
        client.post("/admin/boards/status/", {"action": action, "_selected_action": [up.pk, unwatched.pk]})
    assert Status.objects.get(pk=unwatched.pk).reachable and Status.objects.get(pk=up.pk).holder == li.person


def test_a_problem_is_put_into_the_readers_language(site, sshd, admin_client, monkeypatch):
    add_board(sshd.entry("down", port=free_port(), monitored=True))
    tasks.refresh.delay()
    eventually(lambda: Status.objects.get().problem)
    monkeypatch.setattr(target, "gettext", lambda text: f"[{text}]")
    page = admin_client.get("/admin/boards/status/").content.decode()
    assert "[Cannot reach down at" in page and "[Connection refused].]" in page


def test_a_deleted_board_does_not_send_its_calls_to_the_local_workspace(bench, arm, admin_client):
    assert admin_client.post(f"/admin/boards/board/{arm.pk}/delete/", {"post": "yes"}).status_code == 302
    assert "no longer open to you" in bench.call("bash", command="true")
    assert "Disconnected" in bench.chat.ask("/disconnect")
