"""Finding and fetching files; `reading` turns them into rows."""
