"""The programs that the launchers run. Each is started as a script."""
