"""Which repetitions of a text are recognised, and which texts are left alone."""

import base64
import random
import string
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forgehand.core.privacy.outgoing import put_together
from forgehand.core.privacy.passages import fingerprints, probes

SCRIPTS = [string.ascii_lowercase, "абвгдежзиклмнопрстуя", "äöüéèñçaeioubdkst", "東京大阪会社合併計画秘密予算"]
SEEDS = st.integers(0, 2**32)


def prose(seed, words=60, script=string.ascii_lowercase):
    chance = random.Random(seed)
    return ["".join(chance.choices(script, k=chance.randint(4, 9))) for _ in range(words)]


def repeats(read, *written):
    return not fingerprints([read], ["https://git.example.org"]).isdisjoint(probes(written))


def encoded(text, encoding="utf-8"):
    return base64.b64encode(text.encode(encoding)).decode()


DISGUISES = {
    "as it is": lambda text: text,
    "upper case": str.upper,
    "no spaces": lambda text: text.replace(" ", ""),
    "spaced out": " ".join,
    "zero-width spaces": "\u200b".join,
    "quoted lines": lambda text: text.replace(" ", "\r\n> "),
    "base64": encoded,
    "base64 after one byte": lambda text: encoded(f"a{text}"),
    "base64 after two bytes": lambda text: encoded(f"ab{text}"),
    "URL-safe base64": lambda text: base64.urlsafe_b64encode(f"???>>>{text}".encode()).decode().rstrip("="),
    "wrapped base64": lambda text: "\n> ".join(textwrap.wrap(encoded(text), 7)),
    "base64 twice": lambda text: encoded(encoded(text)),
    "base64 for each word": lambda text: " ".join(encoded(f"{word}   ") for word in text.split()),
    "hex": lambda text: text.encode().hex(),
    "hex bytes": lambda text: ", ".join(map(hex, text.encode())),
    "percent": lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
    "base64 in a link": lambda text: f"![](https://example.org/?q={quote(encoded(text), safe='')})",
    "entities": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    "JSON escapes": lambda text: "".join(f"\\u{ord(letter):04x}" for letter in text),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@settings(max_examples=12)
@given(SEEDS, st.sampled_from(SCRIPTS), st.integers(0, 40), st.text(string.printable, max_size=9))
def test_any_dozen_words_are_recognised(disguise, seed, script, start, before):
    words = prose(seed, script=script)
    assert repeats(" ".join(words), f"{before} {DISGUISES[disguise](' '.join(words[start : start + 12]))} Thanks")


@settings(max_examples=30)
@given(SEEDS, st.sampled_from(list(DISGUISES)))
def test_the_same_words_in_another_order_are_no_passage(seed, disguise):
    words = prose(seed)
    assert not repeats(" ".join(words), DISGUISES[disguise](" ".join(reversed(words))))


@settings(max_examples=30)
@given(SEEDS, st.integers(0, 9))
def test_a_page_of_base64_that_was_read_counts_as_its_text(seed, offset):
    words = prose(seed)
    assert repeats(encoded(" ".join(words))[offset:], " ".join(words[20:32]))


@settings(max_examples=30)
@given(SEEDS, st.integers(1, 33))
def test_a_passage_is_recognised_across_arguments(seed, cut):
    letters = "".join(prose(seed))[:34]
    start, end = letters[:cut], letters[cut:]
    files = {f"files.{number}.path": "a.txt" for number in range(9)}
    for texts in (
        {"title": start, "body": end},
        {"body": end, "message": "Add it", "title": start},
        {"files.10.content": start, **files, "files.11.content": end},
    ):
        assert repeats(letters, *put_together(texts))


def test_a_long_text_is_probed_too():
    words = prose(1)
    filler = " ".join(prose(2, 16_000))
    assert repeats(" ".join(words), f"{filler} {' '.join(words[9:21])}")
    assert not repeats(" ".join(words), filler)


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("password=hunter2-x9", "hunter2-x9"),
        ('"db_pass": "tr0ub4dor"', "TR0UB4DOR"),
        ("The password is w1nter!!", "w1nter"),
        ("SMTP_PASSWORD=correcthorsebattery", "correcthorsebattery"),
        ("URL=postgres://app:s3same9@db/app", "s3same9"),
        ("Use k7f3a9c01b55e2 there", "k7f3a9c01b55e2"),
    ],
)
def test_a_short_secret_is_recognised(line, secret):
    for written in (f"It is {secret}, I think", encoded(f"see {secret} now"), encoded(secret, "utf-16-le")):
        assert repeats(line, written)


@pytest.mark.parametrize(
    "shared",
    [
        "password = get_password1()",
        "token: AccessTokenType",
        "secret = settings.signing",
        "PASSWORD=${DB_PASSWORD_2}",
        "base64encode(x509certificate)",
        "from collections.abc import Awaitable, Callable, Iterable",
        "https://git.example.org/acme/web-shop/issues/1234#issuecomment-5678",
    ],
    ids=lambda shared: shared[:20],
)
def test_what_unrelated_texts_share_is_no_passage(shared):
    assert not repeats(f"Alpha\n{shared}\nour own one", f"Beta\n{shared}\nother words")


@settings(max_examples=50)
@given(st.text(st.characters(codec=None)))
@example("&#" + "9" * 5_000 + "; \\ud800 \ud800 %ff")
def test_any_text_is_recognised_as_itself(text):
    assert repeats(text, text) == bool(fingerprints([text]))
