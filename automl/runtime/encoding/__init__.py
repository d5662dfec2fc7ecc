"""From read columns to the matrix a learner sees. All of it is fitted on training rows alone."""
