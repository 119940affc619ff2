"""Kind `pointsto`: programs by options by solvers, with the answers held against each other."""
