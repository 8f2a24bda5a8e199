"""Many points: preparing, evaluating and recording them. This part yields events and never prints."""
