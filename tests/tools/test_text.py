import pytest

from tools.documents.text import decode


@pytest.mark.parametrize(
    "name", ["李工", "墨子", "小王", "测试", "研发", "助手", "张三", "陈", "王伟", "刘洋"]
)
def test_one_chinese_name_in_a_gbk_file(name):
    text = f"people:\n  - {{username: li, name: {name}}}\n"
    assert decode(text.encode("gbk")) == text


@pytest.mark.parametrize("other", ["José Müller", "USB转TTL"])
def test_a_character_inside_a_latin_word_does_not_hide_gbk(other):
    text = (
        f"username,name,email\nli,李雷,li@example.com\nhan,韩梅梅,han@example.com\nx,{other},x@example.com\n"
    )
    assert decode(text.encode("gbk")) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe: 5", "cp1252"),
        ("José, São Paulo, 25°C", "cp1252"),
        ("名稱,溫度\n馬達,二十", "big5"),
        ("モーターの温度を確認してください", "cp932"),
        ("Проверьте температуру двигателя", "cp1251"),
    ],
)
def test_other_encodings_are_not_taken_for_gbk(text, encoding):
    assert decode(text.encode(encoding)) == text
