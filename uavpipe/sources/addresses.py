"""The addresses of feeds. They can hold passwords, so only their names are ever shown or stored."""

import re
import ssl
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, urlsplit

import certifi

from uavpipe.errors import InputError

MAX_FEEDS = 64
REPLY_TIMEOUT_S = 20
"""For the TCP connection and for each reply of the handshake. A camera that wakes from standby takes 10 s or more."""
_REPLY_TIMEOUT_US = str(REPLY_TIMEOUT_S * 10**6)
_STREAM_OPTIONS = {
    "rtsp": {
        "rtsp_flags": "prefer_tcp",
        "buffer_size": "4000000",
        "allowed_media_types": "video",
        "timeout": _REPLY_TIMEOUT_US,
    },
    "rtmp": {"rtmp_live": "live", "rw_timeout": _REPLY_TIMEOUT_US},
}
"""RTSP goes over UDP where a server refuses TCP. The buffer holds an I-frame's datagrams."""
_PROTOCOLS = "rtmp,rtmps,tcp,tls,udp,rtp"
_CAMERA = re.compile(r"(?:/dev/video|camera:)?(\d+)|(/dev/v4l/.+)|camera:(.+)")
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]{0,79})=(.+)", re.ASCII | re.DOTALL)
_USUAL_WORDS = (
    *("amp", "axis", "cam", "camera", "ch", "channel", "channels", "drone", "h", "live", "main", "media", "mp"),
    *("preview", "realmonitor", "sdp", "stream", "streaming", "sub", "video"),
)
_MAX_PATH_DIGITS = 3


@dataclass(frozen=True)
class Address:
    name: str
    """It is fit for a file's name."""
    target: str = field(repr=False)
    format: str
    options: dict[str, str]


def read_addresses(texts: Sequence[str]) -> list[Address]:
    """Read the feeds' addresses, and give each a name of its own. NAME= before an address sets it."""
    if len(texts) > MAX_FEEDS:
        raise InputError(f"There are {len(texts)} feeds; the limit is {MAX_FEEDS}.")
    addresses: dict[str, Address] = {}
    for number, text in enumerate(texts, 1):
        named = _NAMED.fullmatch(text.strip())
        address = _address(named[2] if named else text.strip(), f"Feed {number}")
        address = replace(address, name=named[1]) if named else address
        if any(other.target == address.target for other in addresses.values()):
            raise InputError(f"Feed {number} is given twice, which would announce every finding twice.")
        name = f"{address.name}-{number}" if address.name in addresses else address.name
        addresses[name] = replace(address, name=name)
    return list(addresses.values())


def split_url(text: str, what: str, schemes: Sequence[str]) -> SplitResult:
    """Split and check an address. No error repeats any of its text, which may hold a password."""
    advice = "In a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D; elsewhere write @ as %40."
    try:
        url = urlsplit(text)
        is_clear = url.port != 0 and "@" not in url.path + url.query + url.fragment
    except ValueError:
        raise InputError(f"{what} is not a valid address. {advice}") from None
    if url.scheme not in schemes or not url.hostname:
        raise InputError(f"{what} should start with {' or '.join(f'{each}://' for each in schemes)} and name a host.")
    if not is_clear:
        raise InputError(f"{what} is not a valid address. {advice}")
    return url


def _address(text: str, what: str) -> Address:
    if camera := _CAMERA.fullmatch(text):
        return _camera(*camera.groups())
    if "://" not in text:
        raise InputError(f"{what} is neither a URL nor a camera such as camera:0. For a file, use `uavpipe run`.")
    url = split_url(text, what, ("rtsp", "rtsps", "rtmp", "rtmps"))
    kind = url.scheme[:4]
    path = url.path.rpartition("/")[0] if kind == "rtmp" else url.path  # its end is the stream key
    options = _STREAM_OPTIONS[kind] | {"protocol_whitelist": _PROTOCOLS, "analyzeduration": "500000"}
    if url.scheme != kind:
        options |= {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or certifi.where()}
    name = _as_name(f"{url.hostname}-{url.port or ''}-{path if _is_usual(path) else ''}")
    return Address(name, url.scheme + text[len(url.scheme) :], "rtsp" if kind == "rtsp" else "live_flv", options)


def _is_usual(path: str) -> bool:
    """Tell whether a path has only the words and small numbers that cameras use. Any other may be a secret."""
    parts = re.findall(r"\d+|[^\d/_.-]+", path.lower())
    return all(len(part) <= _MAX_PATH_DIGITS if part.isdigit() else part in _USUAL_WORDS for part in parts)


def _camera(number: str | None, path: str | None, label: str | None) -> Address:
    name = _as_name(f"camera-{number or label or str(path).rpartition('/')[2]}")
    if sys.platform == "darwin":
        return Address(name, f"{number or label}:none", "avfoundation", {"framerate": "30"})
    if sys.platform == "win32" and label:
        return Address(name, f"video={label}", "dshow", {})
    if sys.platform == "win32" or label:
        raise InputError("A camera goes by its name on Windows (camera:NAME), and by its number on Linux (camera:0).")
    return Address(name, path or f"/dev/video{number}", "v4l2", {})


def _as_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")[:80] or "feed"
