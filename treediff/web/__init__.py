"""The page and its local server."""
