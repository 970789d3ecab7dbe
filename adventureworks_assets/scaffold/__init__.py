"""`adventureworks init`: from the files of a source to a project that loads them."""
