"""Runs every method of both papers on the TRECVID-style queries of a suite, and writes the tables and the plot."""
