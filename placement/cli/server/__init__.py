"""The process behind `placement serve`."""
