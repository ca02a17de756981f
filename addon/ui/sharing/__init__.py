"""Taking part in a study: exporting a log, and loading the weights that come back."""
