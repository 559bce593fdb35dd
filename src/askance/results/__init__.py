"""What every audit returns, and how it is written and read back."""
