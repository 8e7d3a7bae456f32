"""Scores and cards, from fresh episodes of an exported file."""
