"""Where people label: the page of `shunter review --web` with its files under static/, and the sheets."""
