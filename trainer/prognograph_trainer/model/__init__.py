"""The networks, and the one loop that trains any stack of them.

Shapes in this package: m members, d nodes, l latent channels, b rows, c outputs.
"""
