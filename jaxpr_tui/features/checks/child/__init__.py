"""Running a program for the checks, and watching the names that a script rebinds."""
