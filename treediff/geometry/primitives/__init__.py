"""One module for each kind of primitive. Defining a subclass of `Primitive` registers it."""
