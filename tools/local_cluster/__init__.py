"""A BuildGrid cluster on one machine: what tools/cluster runs."""
