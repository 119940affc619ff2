"""From a campaign file to a validated model, with `file:line` errors."""
