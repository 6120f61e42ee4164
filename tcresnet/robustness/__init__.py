"""Training in noise, testing under shift, and the measures that compare the two."""
