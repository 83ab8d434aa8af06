"""What a run gives its users: topics and files. docs/outputs.md and docs/wire-format.md describe them."""
