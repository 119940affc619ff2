"""From C or IR to constraints. `inputs` gets the IR, and `translate` walks it."""
