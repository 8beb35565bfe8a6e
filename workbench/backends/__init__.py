"""The targets, and what they share. A kernel's source imports from `lanes`, `cpu` and `cuda`."""
