"""What each reward model believes about the arms."""
