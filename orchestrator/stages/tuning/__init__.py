"""The search for fast flags, which kinds `tune` and `sparse` share."""
