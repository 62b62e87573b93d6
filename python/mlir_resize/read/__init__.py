"""Reads ops into the records of a graph, and says why where it cannot. It changes no IR."""
