"""From the pen marks of a hand sketch to the simplest scene that explains them."""
