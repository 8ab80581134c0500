"""Budgets, plans and the rules by which they run."""
