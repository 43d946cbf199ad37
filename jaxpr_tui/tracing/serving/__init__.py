"""The tracing process itself: its start, its requests, and the threads that answer questions."""
