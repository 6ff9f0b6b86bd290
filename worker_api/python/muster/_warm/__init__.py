"""--warm: a template process imports the heavy modules, and workers are forked from it.

The template is the worker's own command, held inside the interpreter's start (entry/). A forked
worker lets that start go on, so Python itself reads and runs the script, with nothing of ours
beneath it. The package is imported as `_muster_warm`, and so its modules import each other
relatively.
"""
