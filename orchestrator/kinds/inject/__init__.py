"""Kind `inject`: how far blame can be trusted, and which code a program's tests cannot see."""
