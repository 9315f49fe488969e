"""Reading answers: cleaning, words, numbers, refusals and sentences."""
