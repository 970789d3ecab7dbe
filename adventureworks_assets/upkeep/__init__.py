"""Looking back, undoing, and looking after tables."""
