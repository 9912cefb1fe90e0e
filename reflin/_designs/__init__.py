"""The back ends: the plain `Dense`, and those tuned for speed. All XLA options are here."""
