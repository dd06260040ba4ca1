"""The tablet's side of each protocol."""
