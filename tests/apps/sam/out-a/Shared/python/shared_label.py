"""The build label of the layer."""

BUILD = "a"
