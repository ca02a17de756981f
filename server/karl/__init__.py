"""The KAR³L server and the `karl` command."""
