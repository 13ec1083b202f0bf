"""The `eventkit` and `vepar` commands: parse, call the library, print."""
