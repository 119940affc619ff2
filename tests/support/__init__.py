"""What the tests share: real services, and a way to drive the real command."""
