"""The WSGI entry point: `placement.wsgi.api:application`."""

from placement import config
from placement.wsgi.wiring import start

application = start(config.load())
