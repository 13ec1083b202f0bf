"""One module for each `vepar` command. torch loads inside the command, so help is quick."""
