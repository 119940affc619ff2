"""What the scheduler runs on each node of an allocation: Ray, for as long as it is wanted."""

import contextlib
import os
import socket
import sys
import time
from pathlib import Path

from orchestrator.dispatch.launch import address_towards, start_ray_process
from orchestrator.dispatch.survey import NODE_CORES, NODE_NAME

POLL_SECONDS = 2.0


def main(home: str, head: str, while_exists: str, name: str, cores: str) -> None:
    host, _, port = head.rpartition(":")
    os.environ.update({NODE_NAME: name, NODE_CORES: cores})
    with start_ray_process(Path(home), [address_towards(host), "1", head]) as ray:
        while os.path.exists(while_exists) and not _is_refused((host, int(port))):
            ray.check()
            time.sleep(POLL_SECONDS)


def _is_refused(head: tuple[str, int]) -> bool:
    """Tell whether the head has gone. Silence may be a cut link, which is Ray's to handle."""
    with contextlib.suppress(OSError):
        try:
            socket.create_connection(head, timeout=POLL_SECONDS).close()
        except ConnectionRefusedError:
            return True
    return False


if __name__ == "__main__":
    main(*sys.argv[1:])
