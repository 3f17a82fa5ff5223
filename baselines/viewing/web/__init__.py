"""The web page: its export, and in `page/` its sources."""
