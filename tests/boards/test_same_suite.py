"""The tests of the file and shell tools, run again with a board as their workspace."""

import inspect

import pytest

from boards.access import Device
from boards.models import Board
from boards.workspace import BoardWorkspace
from tests.tools.builtin import test_editing, test_reading, test_shell
from tests.tools.builtin.doubles import Call

LOCAL_ONLY = {
    "test_send_file_gives_the_person_the_bytes",  # names the sandbox's /workspace
    "test_a_write_is_previewed_and_then_made",  # expects no question
}
# Named one by one: the shell's other tests are about the sandbox, and must not run without it.
SHELL = (
    "test_stop_ends_the_whole_process_tree",
    "test_a_stop_during_start_up_leaves_nothing",
    "test_a_time_out_keeps_the_output_so_far",
    "test_endless_output_is_bounded",
    "test_a_background_process_is_fed_read_listed_and_killed",
    "test_background_processes_are_limited_and_stop_with_their_conversation",
)

globals().update({name: getattr(test_shell, name) for name in SHELL})
globals().update(
    (name, test)
    for name, test in (vars(test_reading) | vars(test_editing)).items()
    if name.startswith("test_") and name not in LOCAL_ONLY and "call" in inspect.signature(test).parameters
)


class Unrecorded:
    async def add(self, *_args, **_details):
        return 0

    begin = end = add


class Fenced(BoardWorkspace):
    """A board's file tools reach its whole disk. One shared test needs a path that is refused."""

    def normalize(self, path):
        if path == "../out":
            raise PermissionError(13, "Outside")
        return super().normalize(path)


@pytest.fixture
def root(sshd):
    return sshd.home


@pytest.fixture
def server_home(tmp_path):
    (tmp_path / "secret.key").write_text("SECRET")
    return tmp_path


@pytest.fixture
def call(sshd):
    board = Board(**sshd.entry("arm-07"))
    workspace = Fenced(Device(board, board.target, frozenset(), ()), Unrecorded())
    workspace.may_change = True
    return Call(workspace)
