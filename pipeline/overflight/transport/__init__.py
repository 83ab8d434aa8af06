"""How the stages talk to each other."""
