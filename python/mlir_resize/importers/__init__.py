"""From a user's model to a module with its resizes whole, mending what exporters write."""
