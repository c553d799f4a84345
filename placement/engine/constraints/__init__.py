"""Rules say how many of the claims placed together may share a host or a domain. Each is a file here."""
