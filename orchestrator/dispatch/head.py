"""The process that holds a private one-node Ray cluster open."""

import os
import signal
from pathlib import Path

import ray
from ray._private.node import Node

from workers.process.scratch import scratch_root
from workers.process.service import announce

LONGEST_FOLDER = 43
"""Ray makes Unix sockets under its folder, and their paths are limited."""

IDLE_PROCESSES = ("start_monitor", "start_log_monitor", "start_api_server")
"""The autoscaler, the log forwarder and the usage reporter. They are a third of Ray's start-up,
and `ray.init` has no switch for them. If Ray renames one, it simply starts again."""


def main() -> None:
    for name in IDLE_PROCESSES:
        setattr(Node, name, lambda *arguments, **options: None)
    folder = Path.cwd()
    if len(os.fsencode(folder)) > LONGEST_FOLDER:
        short = scratch_root("/tmp") / f"ray-{folder.name}"
        short.symlink_to(folder)
        folder = short
    ray.init(
        address="local",
        num_cpus=len(os.sched_getaffinity(0)),  # Ray's own count ignores affinity
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=2**28,
        _node_ip_address="127.0.0.1",
        _temp_dir=str(folder),
    )
    announce(str(ray.get_runtime_context().gcs_address))
    signal.pause()


if __name__ == "__main__":
    main()
