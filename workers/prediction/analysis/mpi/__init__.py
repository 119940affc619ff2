"""What each MPI call sends, and what it tells the ranks that make it."""
