"""Each suite times some workloads and gives one table."""
