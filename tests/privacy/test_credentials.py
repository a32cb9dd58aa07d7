"""Which texts hold a credential."""

import base64
import hashlib
import json
import random
import string

import pytest

from forgehand.core.privacy.credentials import OWN, credentials_in

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, alphabet=ALPHANUMERIC):
    return "".join(random.Random(length).choices(alphabet, k=length))


def web_token(**claims):
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, claims)]
    return ".".join([*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), noise(43)])


KEY_HEADING = " ".join(["-----BEGIN", "RSA", "PRIVATE", "KEY-----"])
SHAPES = {
    "GitHub Token": f"ghp_{noise(36)}",
    "GitHub Fine-Grained Token": f"github_pat_{noise(82)}",
    "GitLab Token": f"glpat-{noise(20)}",
    "AWS Access Key": f"AKIA{noise(16, string.ascii_uppercase)}",
    "Slack Token": f"xoxb-{noise(11, string.digits)}-{noise(24)}",
    "Stripe Access Key": f"sk_live_{noise(24)}",
    "Google API Key": f"AIza{noise(35)}",
    "Basic Auth Credentials": f"postgres://app:{noise(10)}7@db/app",
    "JSON Web Token": web_token(sub="7"),
    "Private Key": f"{KEY_HEADING}\n{noise(64)}\n{noise(63)}\n",
}


@pytest.mark.parametrize("kind", SHAPES)
def test_a_well_known_shape_is_found_plain_and_encoded(kind):
    secret = SHAPES[kind]
    for text in (f"Größe: {secret}.", json.dumps(f"a\n{secret}"), base64.b64encode(f"a {secret} b".encode()).decode()):
        assert kind in credentials_in(text, []).values(), text


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        f"ghp_{'x' * 36}",
        "postgres://user:password@localhost and amqp://guest:guest@mq and https://me:{token1}@host",
        f'if line == "{KEY_HEADING}": pass',
        web_token(name="John Doe"),
        "The APACHEFOUNDATION is at 93.184.216.34",
        f"key: {noise(44)}",
    ],
    ids=lambda text: text[:12],
)
def test_an_example_is_no_credential(text):
    assert credentials_in(text, []) == {}


def test_the_hashes_of_a_lock_file_are_no_credentials():
    digests = [hashlib.sha512(b"%d" % number).digest() for number in range(2_000)]
    lines = [f'"{one.hex()[:40]}": "sha512-{base64.b64encode(one).decode()}",' for one in digests]
    assert credentials_in("\n".join(lines), []) == {}


def test_our_own_is_found_however_it_is_written():
    token = noise(40, "0123456789abcdef")
    basic = base64.b64encode(f"me:{token}".encode()).decode()
    for text in (token, token.upper(), " ".join(token), f"{token[:9]}\n{token[9:]}", basic, token.encode().hex()):
        assert credentials_in(f"See {text}", [f"Bearer {token}", "on"]) == {token: OWN}
    assert credentials_in(f"on {token[::-1]}", [token, "on"]) == {}
