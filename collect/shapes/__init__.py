"""Two worlds on the factor grids of dSprites and Shapes3D, drawn here."""
