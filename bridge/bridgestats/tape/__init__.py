"""Small log densities as lists of scalar instructions, run by one precompiled interpreter.

Compiling a graph takes seconds, while sampling a small model takes milliseconds. Recording the graph
on a tape takes milliseconds too, so small models are never compiled at all.
"""
