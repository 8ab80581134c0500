"""`shunter demo`: a private router with example agents."""
