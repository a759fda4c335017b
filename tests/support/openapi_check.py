"""Validates an OpenAPI file, and replies against it.

Usage: openapi_check.py FILE   Reads a JSON list of [path, reply] on standard input.
"""

import json
import sys
from pathlib import Path

import yaml
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate

description = yaml.safe_load(Path(sys.argv[1]).read_text())
validate(description)
for path, reply in json.load(sys.stdin):
    content = description["paths"][path]["get"]["responses"]["200"]["content"]
    schema = content["application/json"]["schema"] | {"components": description["components"]}
    OAS30Validator(schema).validate(reply)
