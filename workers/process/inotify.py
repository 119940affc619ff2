"""Which files in some folders are opened, read and made, as the kernel's inotify tells it."""

import ctypes
import errno
import os
import select
import struct
import threading
from pathlib import Path
from typing import Self

_ACCESS, _OPEN, _CREATE, _OVERFLOW = 0x1, 0x20, 0x100, 0x4000
_EVENT = struct.Struct("iIII")
_LIBC = ctypes.CDLL(None, use_errno=True)


class Activity:
    """Its sets are complete once the `with` block has ended."""

    def __init__(self) -> None:
        self.opened: set[Path] = set()
        self.read: set[Path] = set()
        self.created: set[Path] = set()
        self.doubt = ""
        """Why they may not be complete after all."""
        self._folders: dict[int, Path] = {}
        self._events: set[tuple[int, int, bytes]] = set()
        self._descriptor = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._stop = os.eventfd(0, os.EFD_CLOEXEC)
        self._reader = threading.Thread(target=self._collect)

    def watch(self, folder: Path) -> None:
        mask = _ACCESS | _OPEN | _CREATE
        watch = _LIBC.inotify_add_watch(self._descriptor, os.fsencode(folder), mask)
        if watch >= 0:
            self._folders[watch] = folder
        elif ctypes.get_errno() != errno.ENOENT:
            self.doubt = "the kernel's limits on inotify were reached"

    def __enter__(self) -> Self:
        if self._descriptor >= 0:
            self._reader.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._descriptor >= 0:
            os.eventfd_write(self._stop, 1)
            self._reader.join()
            os.close(self._descriptor)
        os.close(self._stop)
        for watch, mask, name in self._events:
            if mask & _OVERFLOW:
                self.doubt = "it opened files faster than they could be noted"
            for event, paths in (
                (_OPEN, self.opened),
                (_ACCESS, self.read),
                (_CREATE, self.created),
            ):
                if mask & event and watch in self._folders:
                    paths.add(self._folders[watch] / os.fsdecode(name))

    def _collect(self) -> None:
        waiting = select.poll()
        for descriptor in (self._descriptor, self._stop):
            waiting.register(descriptor, select.POLLIN)
        while self._descriptor in dict(waiting.poll()):
            data, at = os.read(self._descriptor, 2**16), 0
            while at < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                self._events.add((watch, mask, data[at - length : at].rstrip(b"\0")))
