"""What people look at. Plots are SVG text, cheap enough to draw two for every trial."""
