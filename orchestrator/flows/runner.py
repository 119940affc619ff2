"""The schedule runner's process. The flow stands apart, to be found by its module's name."""

import asyncio
import os
import tempfile

from orchestrator.flows.deployments import serve

if __name__ == "__main__":
    # Prefect would make /tmp/runner_storage, which then shuts out a login node's other users.
    tempfile.tempdir = os.getcwd()
    asyncio.run(serve())
