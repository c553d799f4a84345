"""Microversions: each feature, and the minor version of 1.x that brought it."""

import enum
import functools

import microversion_parse

from placement.model.errors import Invalid, NotAcceptable

SERVICE = "placement"
HEADER = "openstack-api-version"


class Since(enum.IntEnum):
    START = 0
    AGGREGATES = 1
    RESOURCE_CLASSES = 2
    PROVIDERS_MEMBER_OF = 3
    PROVIDERS_RESOURCES = 4
    DELETE_ALL_INVENTORIES = 5
    TRAITS = 6
    IDEMPOTENT_CLASS_PUT = 7
    CLAIM_OWNER = 8
    PROJECT_USAGES = 9
    CANDIDATES = 10
    ALLOCATIONS_LINK = 11
    ALLOCATIONS_BY_PROVIDER = 12
    BATCH_CLAIMS = 13
    PROVIDER_TREES = 14
    CACHE_HEADERS = 15
    CANDIDATES_LIMIT = 16
    CANDIDATES_REQUIRED = 17
    PROVIDERS_REQUIRED = 18
    AGGREGATES_GENERATION = 19
    CREATED_PROVIDER_BODY = 20
    CANDIDATES_MEMBER_OF = 21
    FORBIDDEN_TRAITS = 22
    ERROR_CODES = 23
    REPEATED_MEMBER_OF = 24
    NUMBERED_GROUPS = 25
    FULLY_RESERVED = 26
    SUMMARY_OF_ALL_CLASSES = 27
    CONSUMER_GENERATION = 28
    NESTED_CANDIDATES = 29
    RESHAPER = 30
    CANDIDATES_IN_TREE = 31
    FORBIDDEN_AGGREGATES = 32
    NAMED_GROUPS = 33
    MAPPINGS = 34
    ROOT_REQUIRED = 35
    SAME_SUBTREE = 36
    REPARENTING = 37
    CONSUMER_TYPES = 38
    ANY_TRAITS = 39


LATEST = max(Since)
OUR_ADDITIONS = Since.ANY_TRAITS
"""What we add to the query language is read from here on. OpenStack Placement refuses all of it."""
ALL = [f"1.{minor}" for minor in range(LATEST + 1)]
RANGE = {"min_version": ALL[0], "max_version": ALL[-1]}


@functools.lru_cache(128)
def negotiate(header: str) -> int:
    """The minor version that a request's version header asks for."""
    try:
        return int(microversion_parse.extract_version({HEADER: header}, SERVICE, ALL).minor)
    except ValueError as error:
        raise NotAcceptable(f"This server speaks microversions {ALL[0]} to {ALL[-1]}. ({error})", extra=RANGE) from None
    except TypeError as error:
        raise Invalid(f"Write the microversion as '{SERVICE} {ALL[-1]}' or '{SERVICE} latest'. ({error})") from None
