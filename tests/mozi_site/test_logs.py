import logging

from mozi_site.logs import Formatter, SharedFile
from tools.redaction import remember


def test_two_writers_rotate_one_log_and_lose_no_line_and_show_no_secret(tmp_path):
    remember("sk-a-long-secret")
    writers = [SharedFile(tmp_path / "mozi.log", maxBytes=300, backupCount=9, delay=True) for _ in range(2)]
    for number in range(60):
        writers[number % 2].setFormatter(Formatter())
        writers[number % 2].handle(logging.makeLogRecord({"msg": f"{number} sk-a-long-secret"}))
    files = sorted(set(tmp_path.glob("mozi.log*")) - set(tmp_path.glob("*.lock")), reverse=True)
    assert len(files) > 1
    assert "".join(file.read_text() for file in files).splitlines() == [f"{n} [secret]" for n in range(60)]
