"""What every route passes through: routing, validation, errors and the description."""
