"""All factorising, and what a factor solves. It reads the rows only through a design."""
