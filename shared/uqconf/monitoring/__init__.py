"""What a log of live traffic shows, and the labels that it needs."""
