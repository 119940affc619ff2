"""The schedule runner's process. The flow stands apart, to be found by its module's name."""

import asyncio

from orchestrator.flows.deployments import serve

if __name__ == "__main__":
    asyncio.run(serve())
