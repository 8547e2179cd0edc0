"""Runs metrics in other processes, since only a process can be stopped whatever it is doing."""
