"""From declared npm dependencies to pinned, analysed packages."""
