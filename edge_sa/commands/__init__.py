"""One module for each `edge-sa` command, with `add_arguments(parser)` and `main(args)`."""
