"""Kind `divergence`: the divergence reports of a whole suite, kept from night to night."""
