"""Decoding mail by the labels of charsets, as mail programs mean them."""

import re
from contextlib import suppress
from encodings.aliases import aliases

# Labels that Python lacks, and those that programs write for a superset.
_MEANT = {
    **dict.fromkeys(("gb2312", "gbk", "gb_2312_80"), "gb18030"),
    **dict.fromkeys(("shift_jis", "windows_31j"), "cp932"),
    **dict.fromkeys(("euc_kr", "ks_c_5601_1989"), "cp949"),
    **dict.fromkeys(("cp874", "tis_620", "iso8859_11"), "cp874"),
    **dict.fromkeys(("iso_8859_8_i", "iso_8859_8_e"), "iso8859_8"),
    **dict.fromkeys(("iso_8859_6_i", "iso_8859_6_e"), "iso8859_6"),
    **dict.fromkeys(("iso2022_jp", "cp50220", "cp50221"), "iso2022_jp_ext"),
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "big5": "cp950",
    "koi8_u": "koi8_u",
}
# Python's other codecs are no charsets, and punycode takes quadratic time.
_CODECS = {*aliases.values(), *_MEANT.values()} - {"ascii"}


def decode(data: bytes, label: str = "") -> str:
    """Return bytes as text. With a label that is missing, unknown or ASCII they are UTF-8, or else Windows-1252."""
    name = re.sub(r"\W+", "_", label.strip().lower()).removeprefix("x_")
    name = re.sub(r"^(?:cp|win|windows)_?(?=\d+$)", "cp", name)
    name = aliases.get(name, name)
    codec = _MEANT.get(name, name)
    # Web forms label anything as UTF-8. Real UTF-8 has a whole character beyond ASCII, even if it is cut or damaged.
    is_mislabelled = codec == "utf_8" and data.decode(errors="ignore").isascii()
    if codec in _CODECS and not is_mislabelled:
        with suppress(LookupError, ValueError):
            # UTF-7 can spell half of a surrogate pair, which no later step could encode.
            return data.decode(codec, "replace").encode(errors="replace").decode()
    return data.decode() if is_utf8(data) else data.decode("cp1252", "replace")


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
