"""Fleet documents: reading, checking, expanding and writing them."""
