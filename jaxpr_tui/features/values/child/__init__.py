"""Running the program in the tracing process, with statistics and the blame for each NaN."""
