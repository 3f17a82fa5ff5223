"""Training from many seeds, and the measurements of the results page."""
