"""Why a query fits where it does, or nowhere."""
