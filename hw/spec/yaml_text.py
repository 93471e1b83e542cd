"""Parses the YAML that users write: configurations and networks."""

from collections import Counter
from typing import Any

from hw.spec.errors import UserError

MAX_DEPTH = 8


def parse_yaml(text: str | bytes, *, most_items: int) -> Any:
    import yaml  # noqa: PLC0415 - the board imports this module, and has no YAML parser.

    class Loader(yaml.CSafeLoader):
        """A repeated key would drop a section, or a layer that lacks its dash, without a word."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            for key, count in keys.items():
                if count > 1:
                    raise UserError(f"line {node.start_mark.line + 1}: the key '{key}' is repeated")
            return super().construct_mapping(node, deep)

    try:
        # Before anything is built, as the loader recurses in C.
        depth = 0
        for count, event in enumerate(yaml.parse(text, Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or count > most_items:
                raise UserError(f"passes the limit of {most_items:,} items or {MAX_DEPTH} levels")
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"{error.problem} {error.context or ''}"
        raise UserError(f"line {line}: not valid YAML: {cause}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"not valid YAML: {error}") from error
