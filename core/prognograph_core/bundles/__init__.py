"""The files of a trained model, and the records that the store keeps beside them."""
