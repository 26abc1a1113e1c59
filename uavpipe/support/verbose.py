"""The log that `-v` turns on: why each decision fell as it did."""

import logging
import os

_VARIABLE = "UAVPIPE_VERBOSE"


def log_decisions() -> None:
    """Send uavpipe's debug log to standard error, in this process and in the workers that it starts."""
    os.environ[_VARIABLE] = "1"
    handler, logger = logging.StreamHandler(), logging.getLogger("uavpipe")
    handler.setFormatter(logging.Formatter("%(name)s: %(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.DEBUG)


def log_as_the_parent_does() -> None:
    """Turn the log on in a worker whose parent has it on."""
    if os.environ.get(_VARIABLE):
        log_decisions()
