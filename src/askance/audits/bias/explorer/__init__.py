"""What the explorer in a bias report holds: the scores, pictures and replies of single subjects."""
