"""How a library grows, stage by stage."""
