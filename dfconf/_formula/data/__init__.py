"""Frames, columns and arrays as users hold them, brought to a few plain types."""
