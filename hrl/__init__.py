"""Skills as the actions of an environment, and the controller that picks among them."""
