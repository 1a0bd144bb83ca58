"""Classifying pictures from descriptions, after CLIP-A-self (arXiv 2307.11661)."""
