"""The command line: a file per command, which parses options and calls one job."""
