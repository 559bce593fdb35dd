"""What several commands read: stimuli, cues, items and tasks."""
