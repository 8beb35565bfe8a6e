"""Running operators: the Tensor, the settings, eager and graph mode, and gradients."""
