"""Where results go: the terminal, Alertmanager, metrics, the page and reports."""
