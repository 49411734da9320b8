"""The `pypto.language` dialect, and the host calls that compile and launch it.

Every function that an entry calls is inlined into one IR kernel, specialised on the shapes of the arguments.
"""
