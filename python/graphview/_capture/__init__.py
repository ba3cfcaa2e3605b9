"""Writes what torch compiles to a journal. It only observes, and never changes what the program does."""
