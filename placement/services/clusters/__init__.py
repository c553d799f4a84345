"""Several node groups, placed all or none inside one domain."""
