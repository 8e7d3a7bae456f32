"""Intrinsic rewards, which know no learner."""
