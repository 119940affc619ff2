"""What runs on a node: plain libraries that need no service."""
