"""The libraries and runtimes that are timed beside ours."""
