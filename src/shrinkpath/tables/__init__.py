"""Files and frames to numbers, with a record of each change."""
