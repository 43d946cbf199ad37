"""The terminal: one Textual widget that paints a session's lines, in the colours of a theme."""
