"""The bundled search spaces: one YAML file for each model family."""
