"""The plan of one answer's extra calls, and the drivers that make them."""
