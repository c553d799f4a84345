"""A query string, decoded."""

from urllib.parse import parse_qs

from placement.model.errors import Invalid
from placement.model.names import check_text


class Parameters(dict[str, list[str]]):
    """Every value of each parameter, in order."""

    @classmethod
    def parse(cls, query_string: str) -> "Parameters":
        try:
            parameters = cls(parse_qs(query_string, keep_blank_values=True, errors="strict"))
        except UnicodeDecodeError as error:
            raise Invalid(f"The query string is not UTF-8: {error}") from None
        for name, values in parameters.items():
            check_text(name + "".join(values))
        return parameters

    def one(self, name: str) -> str | None:
        """The value of a parameter that may not be repeated."""
        values = self.get(name, ())
        if len(values) > 1:
            raise Invalid(f"Query parameter '{name}' may be specified only once.", "placement.query.duplicate_key")
        return values[0] if values else None

    def flag(self, name: str) -> bool | None:
        value = self.one(name)
        if value is not None and value.lower() not in ("true", "false"):
            raise Invalid(f'The query parameter "{name}" only accepts "true" or "false".')
        return None if value is None else value.lower() == "true"
