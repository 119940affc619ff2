"""Kind `command`: any program over a matrix of parameters."""
