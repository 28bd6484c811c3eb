"""Reading seed files and loading them."""
