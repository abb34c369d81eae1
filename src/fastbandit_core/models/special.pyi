# Imported for its effect alone: see Special in posterior.pxd.
