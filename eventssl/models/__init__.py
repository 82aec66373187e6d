"""The spiking layers, the encoders, and saving and loading them."""
