"""Each suite has a `report`, which takes the settings, times some workloads and prints tables."""
