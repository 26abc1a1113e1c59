"""Posts events to the user's webhook, in order. They wait in the outbox, and one that is refused is set aside."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import requests
from requests.utils import get_auth_from_url
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from uavpipe.apps.live.state_store import StateStore

_SENT, _WAITING, _SET_ASIDE = range(3)
"""The values of an event's `unsent`."""
_TIMEOUTS_S = (5, 30)
"""To connect, and to answer."""
_POLL_S, _FIRST_RETRY_S, _LAST_RETRY_S = 0.05, 0.5, 15
"""Retries slow down for a receiver that is away, but one that is back soon has its events."""
_BUSY = (408, 429, 502, 503, 504)
"""These statuses are about the receiver. Any other may be about the one event."""
_MAX_REFUSALS = 4
_ASIDE_RETRY_S, _STUCK_S = 600, 300
"""Events that were set aside get another try this often. A receiver that fails for this long is unhealthy."""


@dataclass(frozen=True)
class _Failure:
    problem: str
    """In our own words: those of `requests` repeat the address."""
    is_refusal: bool = False
    retry_after_s: float = 0


class Webhook:
    def __init__(self, url: str, state: StateStore, say: Callable[[str], None]) -> None:
        self._url, self._state, self._say = url, state, say
        self._folder_key = state.settled("folder_key", secrets.token_hex(8))
        self.problem: str | None = None
        self._working_s = time.monotonic()

    def waiting(self) -> int:
        """Count the events in the outbox."""
        return len(self._ids(_WAITING))

    def set_aside(self) -> list[int]:
        """List the events that the receiver keeps refusing."""
        return self._ids(_SET_ASIDE)

    @property
    def is_healthy(self) -> bool:
        """Tell whether no event is set aside, and none has been held up for long."""
        return not (self.set_aside() or (self.problem and time.monotonic() - self._working_s > _STUCK_S))

    def deliver(self, stop: threading.Event) -> None:
        """Send the outbox's events in order until the stop. While it is empty, try those that were set aside."""
        to_retry, retried_s = deque(self.set_aside()), time.monotonic()
        with requests.Session() as session:
            # Without `auth`, requests sends a .netrc's login. `trust_env` stays on for proxies and CA bundles.
            credentials = get_auth_from_url(self._url)
            session.auth = credentials if any(credentials) else lambda request: request
            while not stop.is_set():
                if next_ids := self._ids(_WAITING, 1):
                    self._insist(session, next_ids[0], stop)
                elif to_retry:
                    failure = self._post(session, to_retry.popleft(), stop)
                    stop.wait(max(failure.retry_after_s, _FIRST_RETRY_S) if failure else 0)
                elif time.monotonic() - retried_s > _ASIDE_RETRY_S:
                    to_retry, retried_s = deque(self.set_aside()), time.monotonic()
                else:
                    stop.wait(_POLL_S)

    def _insist(self, session: requests.Session, event_id: int, stop: threading.Event) -> None:
        """Send an event until it is taken, or set aside."""
        retry_s, refusals, self._working_s = _FIRST_RETRY_S, 0, time.monotonic()
        while failure := self._post(session, event_id, stop):
            refusals += failure.is_refusal
            if refusals == _MAX_REFUSALS and not stop.is_set():
                self._mark(event_id, _SET_ASIDE)
                self._say(f"Event {event_id} is set aside: the webhook {failure.problem}. The others go on.")
                self.problem = None
                stop.wait(failure.retry_after_s)
                return
            if failure.problem != self.problem:
                self._say(f"The webhook {failure.problem}. Events wait for it.")
            self.problem = failure.problem
            if stop.wait(max(retry_s, failure.retry_after_s)):
                return
            retry_s = min(2 * retry_s, _LAST_RETRY_S)
        if self.problem:
            self._say("The webhook works again.")
        self.problem = None

    def _post(self, session: requests.Session, event_id: int, stop: threading.Event) -> _Failure | None:
        """Send an event once, and note it if it is taken. After a stop, the state store may be closed."""
        ((line,),) = self._state.rows("SELECT line FROM events WHERE id = ?", event_id)
        headers = {"Content-Type": "application/json", "Idempotency-Key": f"{self._folder_key}-{event_id}"}
        try:
            with session.post(
                self._url, line.encode(), headers=headers, timeout=_TIMEOUTS_S, allow_redirects=False, stream=True
            ) as response:
                if (status := response.status_code) // 100 != 2:
                    return _Failure(f"answers with status {status}", status not in _BUSY, _retry_after_s(response))
        except requests.Timeout:
            return _Failure("does not answer in time")
        except requests.exceptions.SSLError:
            return _Failure("has no valid certificate")
        except (requests.RequestException, ValueError):
            return _Failure("cannot be reached")
        if not stop.is_set():
            self._mark(event_id, _SENT)
        return None

    def _ids(self, unsent: int, most: int = -1) -> list[int]:
        query = "SELECT id FROM events WHERE unsent AND unsent = ? ORDER BY id LIMIT ?"  # as the index is defined
        return [event_id for (event_id,) in self._state.rows(query, unsent, most)]

    def _mark(self, event_id: int, unsent: int) -> None:
        with self._state.writing() as database:
            database.execute("UPDATE events SET unsent = ? WHERE id = ?", (unsent, event_id))


def _retry_after_s(response: requests.Response) -> float:
    with suppress(InvalidHeader, ValueError, OverflowError):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
