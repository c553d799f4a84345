"""The fleet as the engine works on it: stocks, workloads, and NumPy arrays that rank all hosts at once."""
