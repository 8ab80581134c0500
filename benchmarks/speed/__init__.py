"""Shunter beside the plain design and its last release, through Redis. It needs Linux and two idle cores."""
