"""These engines are servers behind a URL."""
