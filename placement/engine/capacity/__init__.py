"""Counts how many more workloads of one query fit, and finds the packing that reaches that count."""
