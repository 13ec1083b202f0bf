"""One module for each `eventkit` command. Libraries load inside the command, so help is quick."""
