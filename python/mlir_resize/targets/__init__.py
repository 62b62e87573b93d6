"""Each target turns a `Resize` into a `Plan`, or raises `MatchFailure`. Only a plan makes IR."""
