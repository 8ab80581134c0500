"""Shunter beside the plain design and its first release, through Redis. It needs Linux and two idle cores."""
