"""Turns torch's objects into records of the dump format. Nothing here keeps state or writes a file."""
