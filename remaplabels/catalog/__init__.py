"""What the values of label files mean, as data. No array is touched here.

Three words are close in meaning, and each has one use:

- A *table* is a file that lists classes: our JSON, a CSV, or whatever an annotation tool exports.
- A *legend* is what a table says, once it has been read and checked. It is a ``Legend``, which holds only data.
- A *convention* is a legend that can also make chains of transforms. It is a ``Convention``, from the ``conventions``
  package, and it is the class that users meet. So messages call a legend a convention.

This package reads tables, finds legends by name, and holds the vocabulary that relates the classes of different ones.
"""
