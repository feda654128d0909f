"""Join run folders into one that has one ranking and can be resumed."""
