"""Signature pads at points of sale: the daemon, its client and its commands."""
