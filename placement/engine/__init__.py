"""The search: trees and a query in, candidates out. No SQL, HTTP or configuration."""
