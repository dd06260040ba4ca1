"""The daemon's varlink socket."""
