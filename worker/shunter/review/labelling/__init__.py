"""Labelling on the page: which request each person gets, their answers, and the Learn and Publish buttons."""
