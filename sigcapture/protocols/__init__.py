"""Bytes in, samples out, with no I/O. Devices are data, in `profiles/`."""

from sigcapture.protocols.profile import Profile, load_profile, shipped_profiles

__all__ = ["Profile", "load_profile", "shipped_profiles"]
