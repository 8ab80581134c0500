"""Choosing a topology for a code request from an index of its repository."""
