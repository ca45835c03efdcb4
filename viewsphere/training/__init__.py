"""Loading, models and the training loop."""
