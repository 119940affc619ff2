"""Kind `calibrate`: what messages and computation cost on one platform."""
