"""The material of a prompt: the documents that it shows beside its instructions."""
