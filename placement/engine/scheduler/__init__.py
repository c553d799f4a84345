"""Chooses hosts and providers for workloads: it filters, ranks and assigns, and solves exactly what that misses."""
