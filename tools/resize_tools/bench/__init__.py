"""`resize-bench`: times the lowerings beside their peers."""
