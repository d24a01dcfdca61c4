"""From a file or a DataFrame to a numeric design: reading, typing columns, formulas."""
