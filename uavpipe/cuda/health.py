"""Remembers that the card has failed. After any CUDA error but a lack of memory, a process can't use it again."""

import re

_CARD_ERROR = re.compile(r"\bCUDA\b|cuDNN|CUBLAS|CUDNN")
_failures: list[str] = []


def is_of_the_card(error: BaseException) -> bool:
    """Tell whether an error comes from the card. torch raises them as RuntimeError, with CUDA's own words."""
    return isinstance(error, RuntimeError) and bool(_CARD_ERROR.search(str(error)))


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether the card only lacked memory."""
    return "out of memory" in str(error) or "ALLOC_FAILED" in str(error)


def cause_of(error: BaseException) -> str:
    """Give an error's first line. CUDA's go on with advice for programmers."""
    return str(error).strip().partition("\n")[0]


def note_failure(error: BaseException) -> None:
    """Remember an error, if it ends this process's use of the card."""
    if is_of_the_card(error) and not is_out_of_memory(error):
        _failures.append(cause_of(error))


def card_failure() -> str | None:
    """Give the error that ended this process's use of the card, if any did."""
    return next(iter(_failures), None)
