"""The grey levels that mean the same to every check."""

WHITE = 255
WHITE_OF_16_BITS = 65535
MID_GREY = 128  # the threshold that restores a black and white mask
