"""Built-in tasks, recipes and studies, as TOML files."""
