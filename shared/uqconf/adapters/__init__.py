"""One request's flow, written once, and what a framework's adapter must supply to it."""
