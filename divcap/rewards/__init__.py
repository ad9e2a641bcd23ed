"""What the generator is paid for."""
