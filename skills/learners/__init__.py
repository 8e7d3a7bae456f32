"""Learners, which know nothing of where a reward comes from."""
