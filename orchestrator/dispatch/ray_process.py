"""The process that holds a private Ray's head open, or one of its further nodes."""

import os
import resource
import sys
from pathlib import Path

import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

from workers.process.scratch import scratch_root
from workers.process.service import announce

OBJECT_STORE = 2**28
MAX_FOLDER_LENGTH = 43
"""Ray makes Unix sockets under its folder, and their paths are limited."""

IDLE_PROCESSES = ("start_monitor", "start_log_monitor", "start_api_server")
"""The autoscaler, the log forwarder and the usage reporter. They are a third of Ray's start-up,
and `ray.init` has no switch for them. If Ray renames one, it simply starts again."""


def main(address: str, cores: int, head: str = "") -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # trials still get the user's own
    for name in IDLE_PROCESSES:
        setattr(Node, name, lambda *arguments, **options: None)
    folder = Path.cwd()
    if len(os.fsencode(folder)) > MAX_FOLDER_LENGTH:
        short = scratch_root("/tmp") / f"ray-{folder.name}"
        short.symlink_to(folder)
        folder = short
    if head:
        # `ray start` does just this, but first probes an outside address to learn its own.
        parameters = RayParams(
            gcs_address=head,
            node_ip_address=address,
            num_cpus=cores,
            object_store_memory=OBJECT_STORE,
            temp_dir=str(folder),
            dashboard_agent_listen_port=0,
        )
        Node(parameters, head=False)
    else:
        ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=None if cores else 0,
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=OBJECT_STORE,
            _node_ip_address=address,
            _temp_dir=str(folder),
        )
        announce(str(ray.get_runtime_context().gcs_address))
    os.wait()  # if any part of Ray ends, so does all of it, and the driver notices


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), *sys.argv[3:])
