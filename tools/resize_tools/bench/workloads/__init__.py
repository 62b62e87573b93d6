"""What is timed: single resizes, graphs, networks and published models."""
