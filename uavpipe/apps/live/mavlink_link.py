"""Listens to a MAVLink stream. Nothing is ever sent to a vehicle."""

import re
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.mavlink import Systems

SILENT_S = 5
"""A link that misses several heartbeats is taken for lost."""
_KEPT_RECORDS, _MIN_STEP_S = 600, 0.09
"""A minute of positions, at ten a second."""
_POLL_S = 0.5
"""A stop is heeded at once."""


class Link:
    """Keeps the last minute of each system's positions, timed by their arrival."""

    def __init__(self, address: str) -> None:
        match = re.fullmatch(r"(udp|udpin|tcp):(?://)?([\w.-]+):(\d{1,5})", address.strip(), re.IGNORECASE)
        if not match or not 0 < int(match[3]) < 2**16:
            raise InputError(
                f"--mavlink should be udp:HOST:PORT to listen, or tcp:HOST:PORT to connect, not {address}."
            )
        self.systems, self.lock = Systems(_KEPT_RECORDS, _MIN_STEP_S), threading.Lock()
        self.clock: Callable[[], float] = time.monotonic
        self._peer, self._listener = (match[2], int(match[3])), None
        if match[1].lower() != "tcp":
            self._listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            try:
                self._listener.bind(self._peer)
            except OSError as error:
                self._listener.close()
                raise InputError(f"Cannot listen for MAVLink on {address}: {error.strerror}.") from error

    def listen(self, clock: Callable[[], float], stop: threading.Event) -> None:
        """Read MAVLink until the stop, and connect again whenever the link fails."""
        self.clock = clock
        while not stop.is_set():
            try:
                with self._listener or socket.create_connection(self._peer, SILENT_S) as connection:
                    self._read(connection, stop)
            except OSError:
                pass
            stop.wait(1)

    def take(self, message: Any, time_s: float) -> None:
        """Take a message that has arrived."""
        with self.lock:
            self.systems.take(message, time_s)

    def _read(self, connection: socket.socket, stop: threading.Event) -> None:
        parser, heard_s = mavlink.MAVLink(None), self.clock()
        parser.robust_parsing = True
        connection.settimeout(_POLL_S)
        while not stop.is_set() and (self._listener or self.clock() - heard_s < SILENT_S):
            try:
                data = connection.recv(65_536)
            except TimeoutError:
                continue
            if not (data or self._listener):
                return
            heard_s = self.clock()
            for message in parser.parse_buffer(data) or ():
                self.take(message, heard_s)
