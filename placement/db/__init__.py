"""Tables, transactions and statements, in SQLAlchemy Core."""
