"""How long a frame takes, beside what a user would otherwise assemble."""
