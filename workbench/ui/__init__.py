"""The widgets. Each is imported on first use, so that figures can be drawn without ipywidgets."""
