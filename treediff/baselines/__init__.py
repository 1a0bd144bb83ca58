"""Training examples for the paper's baselines, CSGNet and REPL."""
