"""The network, for addresses that a model or a sender chose."""
