"""Text from a user's files, made safe to print."""

import logging


def printable(text: str) -> str:
    """One line that can't move the cursor or reorder itself: control characters are escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class PrintableFormatter(logging.Formatter):
    """Log lines name topics and columns too."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))
