"""From a file or a frame to a `Table`: formats, headers, column roles and checks."""
