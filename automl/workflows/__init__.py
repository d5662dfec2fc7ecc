"""What the commands do, as short functions that read as the story."""
