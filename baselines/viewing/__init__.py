"""Videos, the window and the web page."""
