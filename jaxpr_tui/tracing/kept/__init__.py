"""What is kept of a trace, and of a script's call, to answer questions later."""
