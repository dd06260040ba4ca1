"""Signatures as pictures: drawing them, finding the ink in a scan, and comparing its lines."""
