"""One HTML file with the published figures."""
