"""The example operator as its own process, under its own RBAC. Its invariants are read from the API servers."""
