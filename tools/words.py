"""The one tokenizer, for Chinese and English, on every database. It imports no Django."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

LONGEST_TERM = 40

# Scripts without spaces: Han, kana, Hangul, Thai.
_UNSPACED = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f\u3041-\u30fa\u30fc\uac00-\ud7a3\u0e01-\u0e4e"
_LETTER = rf"[^\W_{_UNSPACED}]"
_RUN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-_./]{_LETTER}+)*)")
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_SILENT = re.compile(r"\x1b\[[0-9;]*m|[\u0300-\u036f\u00ad\u200b-\u200d\ufeff]|['’](?:s|t|m|d|re|ve|ll)\b")
_DASH = re.compile(r"[\u2010-\u2013\u2212]")

_STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could did
    didn do does doesn doing don during each for from had has have having he her hers herself him himself his
    how i if in into is isn it its just many me more most much my no not of on or other our ours please she
    should so some such than that the their theirs them then there these they this those to too us very was
    wasn we were what when where which while who whom whose why will with would you your yours
    的 了 是 在 我 你 您 他 她 它 们 这 那 哪 吗 呢 吧 啊 和 与 也 就 都 请 把 被 什 么 怎 谁 有 个
    我们 你们 他们 什么 怎么 这个 那个 哪个 哪些 如何 我的 你的 是什 一下 请问""".split()  # noqa: SIM905
)
# The stemmer knows only regular endings.
_FORMS = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drink/drank/drunk drive/drove/driven
    eat/ate/eaten fall/fell/fallen feed/fed feel/felt fight/fought find/found fly/flew/flown foot/feet
    forget/forgot/forgotten freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes
    grow/grew/grown hear/heard hide/hid/hidden hold/held keep/kept know/knew/known learn/learnt lend/lent
    lose/lost make/made man/men mean/meant meet/met mouse/mice pay/paid ride/rode/ridden run/ran say/said
    see/saw/seen seek/sought sell/sold send/sent shoot/shot sing/sang/sung sit/sat sleep/slept
    speak/spoke/spoken spend/spent stand/stood steal/stole/stolen stick/stuck swim/swam/swum take/took/taken
    teach/taught tell/told think/thought throw/threw/thrown tooth/teeth understand/understood
    wake/woke/woken wear/wore/worn win/won woman/women write/wrote/written
"""
_IRREGULAR = {form: forms.partition("/")[0] for forms in _FORMS.split() for form in forms.split("/")}
_stemmer, _stemmer_lock = Stemmer.Stemmer("english", 0), threading.Lock()


def fold(text: str) -> str:
    """Without differences of case, width, accent, kind of hyphen or terminal colour."""
    plain = _SILENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _DASH.sub("-", unicodedata.normalize("NFC", plain))


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word)))


def _words(text: str) -> Iterator[str]:
    for unspaced, spaced in _RUN.findall(fold(text)):
        if unspaced:
            yield from unspaced
            yield from map(str.__add__, unspaced, unspaced[1:], strict=False)
        elif spaced.isalpha():
            yield spaced[:LONGEST_TERM]
        else:
            yield from (word[:LONGEST_TERM] for word in _compound(spaced))


def _compound(word: str) -> list[str]:
    """E-203 is found as E203 and as 203, and also inside logs/E-203.txt."""
    parts = [_PIECE.findall(part) for part in re.split("[./]", word)]
    pieces = [piece for part in parts for piece in part]
    return list(dict.fromkeys(filter(None, [*pieces, *map("".join, parts), "".join(pieces)])))


def terms(text: str) -> list[str]:
    return [_stem(word) for word in _words(text)]


def telling_terms(text: str) -> list[str]:
    """The distinct terms, in order, without stop words."""
    return list(dict.fromkeys(_stem(word) for word in _words(text) if word not in _STOP_WORDS))


def is_character(term: str) -> bool:
    return len(term) == 1 and not term.isascii()


def is_code(term: str) -> bool:
    """Whether it names one thing, like a part number or a telephone number."""
    return len(term) >= 6 if term.isdigit() else len(term) >= 3 and any(map(str.isdigit, term))


def key_terms(text: str) -> frozenset[str]:
    """What a statement is about, for comparing it with another."""
    telling = telling_terms(text)
    whole = frozenset(
        term for term in telling if not is_character(term) and not _STOP_WORDS.intersection(_pair(term))
    )
    return whole or frozenset(telling)


def _pair(term: str) -> str:
    return term if len(term) == 2 and not term.isascii() else ""
