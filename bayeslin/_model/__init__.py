"""A model as data, a family, blocks and scalars; and what both routes compute from one."""
