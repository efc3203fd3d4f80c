"""Cuts the forges' published API descriptions down to what their clients' tests need.

    api_description.py OUTPUT.json DESCRIPTION...

A description is Swagger 2 or OpenAPI 3, in JSON or YAML. The output holds plain JSON Schemas with no references. Its
objects take no field that the description leaves out, so that a misspelt name fails a test.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PATHS = re.compile(
    r"(/api/v4)?(/user|/(repos/{owner}/{repo}|projects/{id})"
    r"(/(issues|pulls|merge_requests|statuses|collaborators|members/all|repository/commits)"
    r"(/{\w+}(/(comments|reviews|permission|notes|discussions|versions|statuses)(/{\w+})?)?)?)?)"
)
WEBHOOKS = re.compile(
    r"issues-(opened|labeled|unlabeled)"
    r"|pull-request-(opened|reopened|ready-for-review|synchronize|labeled|closed|review-submitted)"
)
# GitLab's description calls a field a string if its source states no type. These have the types of GitLab's manual.
MISTYPED = {"access_level": "integer"}
JSON_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
KEPT_KEYWORDS = ("type", "enum", "required", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def load(path: Path) -> Json:
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    import yaml  # Only GitLab's description needs it.

    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def merge(left: Json, right: Json) -> Json:
    """Joins two parts of an `allOf`, neither of which would take the other's fields."""
    merged = left | right
    if "properties" in left and "properties" in right:
        names = left["properties"] | right["properties"]
        merged["properties"] = {
            name: merge(left["properties"].get(name, {}), right["properties"].get(name, {})) for name in names
        }
        merged["required"] = sorted({*left.get("required", []), *right.get("required", [])})
    return merged


class Description:
    def __init__(self, document: Json) -> None:
        self.document = document

    def resolve(self, node: Json) -> Json:
        if "$ref" not in node:
            return node
        target = self.document
        for name in node["$ref"].split("/")[1:]:
            target = target[name]
        return self.resolve(target)

    def schema(self, node: Json, within: tuple[str, ...] = ()) -> Json:
        if "$ref" in node:
            return {} if node["$ref"] in within else self.schema(self.resolve(node), (*within, node["$ref"]))
        schema = {keyword: node[keyword] for keyword in KEPT_KEYWORDS if keyword in node}
        if not isinstance(schema.get("required", []), list):
            del schema["required"]  # A parameter's own flag.
        if isinstance(schema.get("type"), str) and schema["type"] not in JSON_TYPES:
            del schema["type"]  # GitLab's description names some of Ruby's types.
        if node.get("properties"):
            schema["properties"] = {name: self.schema(field, within) for name, field in node["properties"].items()}
            schema["additionalProperties"] = False
            for name in MISTYPED.keys() & schema["properties"].keys():
                if schema["properties"][name] == {"type": "string"}:
                    schema["properties"][name] = {"type": MISTYPED[name]}
        if "items" in node:
            schema["items"] = self.schema(node["items"], within)
        if choices := node.get("anyOf") or node.get("oneOf"):
            schema["anyOf"] = [self.schema(choice, within) for choice in choices]
        for part in node.get("allOf", []):
            schema = merge(schema, self.schema(part, within))
        return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") else schema

    def content(self, holder: Json) -> Json | None:
        """The schema of a request's or a reply's JSON."""
        holder = self.resolve(holder)
        node = holder.get("content", {}).get("application/json", holder).get("schema")
        return None if node is None else self.schema(node)

    def parameters(self, parameters: list[Json], place: str) -> Json:
        """The parameters in one part of a request, as the schema of an object."""
        chosen = [parameter for parameter in parameters if parameter["in"] == place]
        return {
            "properties": {each["name"]: self.schema(each.get("schema", each)) for each in chosen},
            "required": [each["name"] for each in chosen if each.get("required")],
            "additionalProperties": False,
        }

    def operation(self, method: str, path: str, operation: Json) -> Json:
        parameters = [self.resolve(parameter) for parameter in operation.get("parameters", [])]
        swagger_body = next((parameter for parameter in parameters if parameter["in"] == "body"), {})
        return {
            "method": method.upper(),
            "path": path.removeprefix("/api/v4").removeprefix("/"),
            "path_parameters": self.parameters(parameters, "path"),
            "query": self.parameters(parameters, "query"),
            "body": self.content(operation.get("requestBody", swagger_body)),
            "replies": {str(status): self.content(reply) for status, reply in operation["responses"].items()},
        }

    def operations(self) -> list[Json]:
        return [
            self.operation(method, path, operation)
            for path, methods in self.document.get("paths", {}).items()
            if PATHS.fullmatch(path)
            for method, operation in methods.items()
            if method in ("get", "post", "put", "patch")
        ]

    def webhooks(self) -> Json:
        hooks = self.document.get("webhooks", {}).items()
        return {name: self.content(hook["post"]["requestBody"]) for name, hook in hooks if WEBHOOKS.fullmatch(name)}


def main() -> None:
    output, *sources = map(Path, sys.argv[1:])
    descriptions = [Description(load(source)) for source in sources]
    trimmed = {
        "is_swagger": any("swagger" in each.document for each in descriptions),
        "operations": [operation for each in descriptions for operation in each.operations()],
        "webhooks": {name: schema for each in descriptions for name, schema in each.webhooks().items()},
    }
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(trimmed, separators=(",", ":")))


if __name__ == "__main__":
    main()
