"""Running a program beside a copy of it in 64 bits."""
