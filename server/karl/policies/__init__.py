"""Pure functions from predictions to scores. A higher score is shown sooner."""
