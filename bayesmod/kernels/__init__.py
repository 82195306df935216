"""Array routines and the means to run PyTensor graphs. They know nothing of models."""
