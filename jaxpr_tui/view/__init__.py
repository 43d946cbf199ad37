"""What is on screen, as a state machine that yields lines of styled spans and draws nothing."""
