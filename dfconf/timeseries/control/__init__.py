"""What a system's confidence region says of its responses and stability."""
