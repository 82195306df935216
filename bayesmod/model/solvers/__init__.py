"""How processes are computed. These import PyTensor, which declaring a process does not."""
