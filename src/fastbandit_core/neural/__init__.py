"""The passes over arrays that the neural agents make each round. No PyTorch is needed."""
