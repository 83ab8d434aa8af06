"""The kinds of object. How they differ is in the class table, `config.ClassTable`."""

NAMES = ("pedestrian", "vehicle")
PEDESTRIAN, VEHICLE = 0, 1
