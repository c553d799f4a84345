"""Resource classes and traits."""

from typing import Any
from urllib.parse import quote

import webob

from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.errors import Invalid
from placement.query import schema_faults
from placement.query.checking import check
from placement.query.versions import Since
from placement.services import vocabulary

_classes, _traits = Routes(since=Since.RESOURCE_CLASSES), Routes(since=Since.TRAITS)
_CLASS, _TRAIT = "/resource_classes/{name}", "/traits/{name}"
_CLASS_SCHEMA = schema.record({"name": schema.CUSTOM_NAME})
_TRAIT_FILTERS = schema.record({}, {"name": schema.TEXT, "associated": schema.TEXT})
_CUSTOM_NAME = schema.validator(schema.CUSTOM_NAME)


def _put_class_schema(version: int) -> schema.Schema | None:
    return _CLASS_SCHEMA if version < Since.IDEMPOTENT_CLASS_PUT else None


@_classes.add("GET", "/resource_classes", "resource_classes:list", answers={200: answers.CLASSES})
def list_classes(call: Call) -> webob.Response:
    """List resource classes."""
    found = call.database.read(vocabulary.list_classes)
    return call.json({"resource_classes": [_class(call, name) for name in found]}, modified=found.values())


@_classes.add(
    "POST",
    "/resource_classes",
    "resource_classes:create",
    body=always(_CLASS_SCHEMA),
    produces=None,
    answers={201: None},
)
def create_class(call: Call) -> webob.Response:
    """Create a custom resource class."""
    call.database.write(vocabulary.create_class, call.body["name"])
    return call.located(call.empty(201), _CLASS.format(name=call.body["name"]))


@_classes.add("GET", _CLASS, "resource_classes:show", answers={200: answers.CLASS})
def show_class(call: Call, name: str) -> webob.Response:
    """Show a resource class."""
    return call.json(_class(call, name), modified=[call.database.read(vocabulary.show_class, name)])


@_classes.add(
    "PUT", _CLASS, "resource_classes:update", body=_put_class_schema, produces=None, answers={201: None, 204: None}
)
def put_class(call: Call, name: str) -> webob.Response:
    """Make sure that a custom resource class exists; before 1.7, rename one."""
    if call.version < Since.IDEMPOTENT_CLASS_PUT:
        call.database.write(vocabulary.rename_class, name, call.body["name"])
        return call.json(_class(call, call.body["name"]))
    check(name, _CUSTOM_NAME, lambda error: schema_faults.in_path(error, "A new class's name"))
    created = call.database.write(vocabulary.ensure_class, name)
    return call.located(call.empty(201 if created else 204), _CLASS.format(name=name))


@_classes.add("DELETE", _CLASS, "resource_classes:delete", produces=None, answers={204: None})
def delete_class(call: Call, name: str) -> webob.Response:
    """Delete a custom resource class that no inventory uses."""
    call.database.write(vocabulary.delete_class, name)
    return call.empty()


@_traits.add("GET", "/traits", "traits:list", query=always(_TRAIT_FILTERS), answers={200: answers.TRAITS})
def list_traits(call: Call) -> webob.Response:
    """List traits."""
    wanted = call.parameters.one("name")
    operator, colon, operand = ("startswith:" if wanted is None else wanted).partition(":")
    if not colon or operator not in ("in", "startswith"):
        raise Invalid(
            "Write name=in:A,B or name=startswith:PREFIX. (Badly formatted name parameter. Expected name query string "
            f'parameter in form: ?name=[in|startswith]:[name1,name2|prefix]. Got: "{wanted}")'
        )
    found = call.database.read(vocabulary.list_traits, call.parameters.flag("associated"))
    listed = set(operand.split(","))
    names = [name for name in found if (name in listed if operator == "in" else name.startswith(operand))]
    return call.json({"traits": names}, modified=[found[name] for name in names])


@_traits.add("GET", _TRAIT, "traits:show", produces=None, answers={204: None})
def show_trait(call: Call, name: str) -> webob.Response:
    """Check that a trait exists."""
    return call.empty(modified=[call.database.read(vocabulary.show_trait, name)])


@_traits.add("PUT", _TRAIT, "traits:update", produces=None, answers={201: None, 204: None})
def put_trait(call: Call, name: str) -> webob.Response:
    """Make sure that a custom trait exists."""
    if not _CUSTOM_NAME.is_valid(name):
        raise Invalid(
            "The trait is invalid. A valid trait must be no longer than 255 characters, start with the prefix "
            '"CUSTOM_" and use following characters: "A"-"Z", "0"-"9" and "_"'
        )
    created = call.database.write(vocabulary.ensure_trait, name)
    return call.located(call.empty(201 if created else 204, modified=()), _TRAIT.format(name=name))


@_traits.add("DELETE", _TRAIT, "traits:delete", produces=None, answers={204: None})
def delete_trait(call: Call, name: str) -> webob.Response:
    """Delete a custom trait that no provider has."""
    call.database.write(vocabulary.delete_trait, name)
    return call.empty()


def _class(call: Call, name: str) -> dict[str, Any]:
    return {"name": name, "links": [{"rel": "self", "href": call.link(_CLASS.format(name=quote(name, "")))}]}


routes = [*_classes, *_traits]
