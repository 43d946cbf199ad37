"""From HLO, as text or inside a profile, to a program."""
