"""What a run and a watched script have shown, as plain data."""
