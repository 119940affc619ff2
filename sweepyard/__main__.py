"""For jobs and schedules, which know this Python and may not have `sweepyard` on PATH."""

import sys

from orchestrator.cli.start import main

sys.exit(main())
