"""Running code that we do not trust, with only the files that it was given and no network.

`running` is the interface. `surroundings` says what any command needs in order to start, `confine`
asks the system to refuse the rest, and `processes` holds a command to its time and memory.
"""
