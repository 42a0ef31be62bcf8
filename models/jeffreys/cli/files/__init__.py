"""From a file as someone saved it to a frame of numbers and labels."""
