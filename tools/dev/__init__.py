"""The logic behind ./dev. It imports only the standard library; the fetch_* scripts run in their own environments."""
