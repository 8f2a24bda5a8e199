"""What a report says, and its page."""
