"""Tables with named columns of numbers, categories and free text. Applying their encoders needs only NumPy."""
