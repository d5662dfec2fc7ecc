"""Search spaces: YAML files, read into frozen records before the first trial."""
