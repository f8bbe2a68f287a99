"""The two pair tasks: how their pairs are drawn, checked and handed to a model."""
