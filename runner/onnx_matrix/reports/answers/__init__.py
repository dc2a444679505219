"""What is said of each command's result."""
