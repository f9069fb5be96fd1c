"""Reading sequences, intervals and methylation; writing tracks."""
