"""Studies, their scheduling, their shared fits and their ensembles. Nothing here logs."""
