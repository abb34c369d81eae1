"""The passes over whole arrays of features that the neural agents make. No PyTorch is needed."""
