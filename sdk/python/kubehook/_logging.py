"""The standard `logging`, into the host's log."""

import logging

from wit_world.imports import log

from ._manifest import manifest
from ._wire import readable


class HostHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Until the manifest is sealed the plugin is being built, and there is no host.
        if not manifest.json:
            return
        try:
            log.write(_level(record.levelno), readable(self.format(record)))
        except Exception:
            self.handleError(record)


def _level(number: int) -> log.Level:
    if number >= logging.ERROR:
        return log.Level.ERROR
    if number >= logging.WARNING:
        return log.Level.WARN
    return log.Level.INFO if number >= logging.INFO else log.Level.DEBUG
