"""Builds files that a password protects."""

import hashlib
import io
import random
import struct
import zlib

import pyzipper
from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher
from msoffcrypto.format.ooxml import OOXMLFile

from tests.documents.samples.formats import edited, pdf_of_objects

_PDF_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


def aes_zip_of(entries, key):
    packed = io.BytesIO()
    with pyzipper.AESZipFile(packed, "w", pyzipper.ZIP_DEFLATED, encryption=pyzipper.WZ_AES) as archive:
        archive.setpassword(key)
        for name, content in entries.items():
            archive.writestr(name, content)
    return packed.getvalue()


def zip_crypto_of(content, key):
    """One entry, named `a`. No library writes this old encryption."""
    state = [0x12345678, 0x23456789, 0x34567890]

    def mix(byte):
        state[0] = ~zlib.crc32(bytes([byte]), ~state[0] & 0xFFFFFFFF) & 0xFFFFFFFF
        state[1] = ((state[1] + (state[0] & 0xFF)) * 134775813 + 1) & 0xFFFFFFFF
        state[2] = ~zlib.crc32(bytes([state[1] >> 24]), ~state[2] & 0xFFFFFFFF) & 0xFFFFFFFF

    for byte in key:
        mix(byte)
    checksum, body = zlib.crc32(content), bytearray()
    for byte in bytes(11) + bytes([checksum >> 24]) + content:
        body.append(byte ^ (((state[2] | 2) * ((state[2] | 2) ^ 1)) >> 8) & 0xFF)
        mix(byte)
    facts = struct.pack("<5H3I2H", 20, 1, 0, 0, 33, checksum, len(body), len(content), 1, 0)
    entry = b"PK\x03\x04" + facts + b"a" + body
    listing = b"PK\x01\x02\x14\0" + facts + bytes(14) + b"a"
    return entry + listing + b"PK\x05\x06" + struct.pack("<4H2IH", 0, 0, 1, 1, len(listing), len(entry), 0)


def locked_office(package, password):
    encrypted = io.BytesIO()
    padded = edited(package, add={"padding": random.Random(0).randbytes(5000)})  # the library garbles a smaller one
    OOXMLFile(io.BytesIO(padded)).encrypt(password, encrypted)
    return encrypted.getvalue()


def locked_pdf_of(text, password):
    """One line on one page, under the oldest encryption."""

    def rc4(key, data):
        return Cipher(ARC4(key), None).encryptor().update(data)

    owner = bytes(32)
    padded = (password.encode("latin-1") + _PDF_PADDING)[:32]
    key = hashlib.md5(padded + owner + struct.pack("<i", -4) + b"id").digest()[:5]
    drawing = f"BT /F 24 Tf 72 700 Td ({text}) Tj ET".encode()
    stream = rc4(hashlib.md5(key + b"\4\0\0\0\0").digest()[:10], drawing)
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    blank = "~" * len(stream)
    pdf = pdf_of_objects(
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents 4 0 R>>",
        f"<</Length {len(stream)}>>\nstream\n{blank}\nendstream",
        f"<</Filter/Standard/V 1/R 2/P -4/O<{owner.hex()}>/U<{rc4(key, _PDF_PADDING).hex()}>>>",
    )
    pdf = pdf.replace(b"/Root 1 0 R", b"/Root 1 0 R/Encrypt 5 0 R/ID[(id)(id)]")
    return pdf.replace(blank.encode(), stream)
