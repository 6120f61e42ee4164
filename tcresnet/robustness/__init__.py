"""Studies: runs tested under shift, and the measures that compare their training conditions."""
