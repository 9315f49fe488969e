"""Reading and replacing the output."""
