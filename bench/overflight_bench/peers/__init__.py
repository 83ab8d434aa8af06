"""What a user would otherwise assemble, timed on the same frames. None of it is a dependency."""
