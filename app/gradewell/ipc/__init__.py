"""How the processes of `serve --workers` talk to their parent."""
