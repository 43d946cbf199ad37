"""Start, question and end the tracing process; watch files; read decks."""
