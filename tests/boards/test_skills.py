import json
import re

from agents.skills import catalog
from boards import toolset
from tests.boards.helpers import add_board
from tests.support.skills import write_skill
from tools import configuration
from tools.base import tools_under


def test_the_diagnosis_skill_is_there_only_with_a_board(db, sshd):
    assert "board-diagnosis" not in catalog.shared()
    add_board(sshd.entry("arm-07"))
    skill = catalog.shared()["board-diagnosis"].manifest
    assert not skill.problem and not skill.warnings
    named = set(re.findall(r"`((?:device|ros2)_\w+)`", skill.body))
    assert named and named <= {tool.name for tool in tools_under(toolset)}


def test_a_nested_pack_loads_and_its_needs_are_looked_for_on_the_board(bench, settings, tmp_path):
    pack = tmp_path / "packs/device-knowledge/skills"
    for name, program in (("rdk-ros", "ros2"), ("rdk-device", "hb_mapper")):
        needs = json.dumps({"openclaw": {"requires": {"bins": [program]}}})
        write_skill(pack, name, body="Source TROS first.", extra=f"metadata: {needs}")
    settings.SKILL_PATH = [str(tmp_path / "packs")]
    configuration.changed()
    assert "Source TROS first." in bench.call("load_skill", name="rdk-ros")
    assert "lacks these programs: hb_mapper" in bench.call("load_skill", name="rdk-device")
    assert "Take the baseline" in bench.call("load_skill", name="board-diagnosis")
    bench.chat.ask("/disconnect")
    assert "lacks these programs: ros2" in bench.call("load_skill", name="rdk-ros")
