"""What crosses the pipe between the UI and the tracing process: jobs, questions and answers."""
