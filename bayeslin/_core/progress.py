"""Long steps announce themselves on the "bayeslin" logger, which the command displays."""

import logging

LOGGER = logging.getLogger("bayeslin")


def announce(step: str) -> None:
    LOGGER.info("%s", step)


def announce_share(step: str, done: int, total: int) -> None:
    announce(f"{step}, {100 * done // total}%")


def notice(text: str) -> None:
    """Shown at once, even where logging is not set up."""
    LOGGER.warning("%s", text)
