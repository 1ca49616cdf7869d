"""What training, serving and the client share: columns, graphs, bundles and the store."""
