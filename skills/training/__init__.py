"""The training loop, the collector, the budget and the hardware."""
