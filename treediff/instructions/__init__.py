"""Editing and questioning a drawing in words, after Visual Programming (arXiv 2211.11559)."""
