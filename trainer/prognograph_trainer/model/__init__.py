"""The joint model, and the one loop that trains any stack of networks.

Shapes in this package: m members, d nodes, l latent channels, b rows, c outputs.
"""
