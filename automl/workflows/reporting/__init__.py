"""What each part of a search's report says."""
