"""Behaviour-guided learning of one policy: ES, TRPO and imitation, steered by a distance between trajectories."""
