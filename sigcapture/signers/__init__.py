"""The signer store, the attempt policy and the audit trail. `registry.Registry` is the way in."""
