"""Other inputs, made from the user's, on which a size that was right by luck goes wrong."""
