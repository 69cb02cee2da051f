"""Draws a result as terminal text, Markdown and HTML."""
