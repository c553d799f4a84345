"""Version discovery."""

import webob

from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.query import versions

routes = Routes()


@routes.add("GET", "/", None, answers={200: answers.VERSIONS})
def show_versions(call: Call) -> webob.Response:
    """Show the range of microversions."""
    version = {"id": "v1.0", **versions.RANGE, "status": "CURRENT", "links": [{"rel": "self", "href": ""}]}
    return call.json({"versions": [version]})
