"""Shunter beside the plain design, through Redis. It needs Linux and two cores with nothing else to do."""
