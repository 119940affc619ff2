"""Matrix files: Matrix Market, Harwell-Boeing and Rutherford-Boeing, plain or packed."""
