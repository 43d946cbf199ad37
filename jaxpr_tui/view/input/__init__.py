"""Keys, the mouse and the prompt, and the table of commands that they lead to."""
