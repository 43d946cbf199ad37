"""One program's cursor, folds, filters and history."""
