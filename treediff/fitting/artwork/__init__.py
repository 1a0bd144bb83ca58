"""Flat color artwork to layers of painted shapes."""
