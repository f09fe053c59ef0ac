"""Forms over a draft's settings. Their fields are generated from the models."""
