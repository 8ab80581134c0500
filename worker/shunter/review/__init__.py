"""The review page, `shunter review --web`: its HTTP API, and its files under static/."""
