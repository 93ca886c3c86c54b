"""The generated parts of the docs. Run this file with LPIWATCH_UPDATE_DOCS=1 to rewrite them."""

import json
import re

import jsonschema
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from lpiwatch.outputs.schema import json_schema
from lpiwatch.pipeline.messages import TOPICS
from support.docs import ROOT, assert_current, assert_section_current, table
from support.outputs import Maker


def type_in_words(schema):
    match schema:
        case {"anyOf": options}:
            return " or ".join(map(type_in_words, options))
        case {"enum": values}:
            return ", ".join(f"`{value}`" for value in values)
        case {"format": "date-time"}:
            return "time"
        case {"items": item}:
            return f"list of {type_in_words(item)}s"
        case {"additionalProperties": value}:
            return f"map of {type_in_words(value)}s"
    return schema["type"].replace("null", "nil")


def test_the_message_reference_is_current():
    models = {topic: json_schema()["$defs"][model.__name__] for topic, model in TOPICS.items()}
    listed, lines = set(), []
    sections = [
        ("Every message", list(TOPICS)),
        ("In `detection` and `emitter`", ["detection", "emitter"]),
        *((f"`{topic}`", [topic]) for topic in TOPICS),
    ]
    for heading, topics in sections:
        model = models[topics[0]]
        fields = {
            name: field
            for name, field in model["properties"].items()
            if all(name in models[t]["properties"] and (t, name) not in listed for t in topics)
        }
        listed |= {(topic, name) for topic in topics for name in fields}
        rows = [(f"`{name}`", type_in_words(f), f["description"]) for name, f in fields.items()]
        about = [model["description"], ""] if len(topics) == 1 else []
        lines += [f"### {heading}", "", *about, *table(["Field", "Type", "Meaning"], rows), ""]
    assert_section_current("consoles.md", "messages", lines)


def test_the_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    assert_current(ROOT / "docs/messages.schema.json", json.dumps(json_schema(), indent=1) + "\n")


@pytest.mark.parametrize("topic", TOPICS)
def test_the_schema_allows_new_fields_and_demands_the_known_ones(topic):
    schema, message = (
        jsonschema.Draft202012Validator(json_schema()),
        Maker().make(topic).model_dump(),
    )
    assert schema.is_valid(message | {"a_later_field": 1})
    assert not schema.is_valid(message | {"seq": "1"})
    assert not any(schema.is_valid({k: v for k, v in message.items() if k != f}) for f in message)


def test_the_metric_reference_is_current(outputs):
    outputs.telemetry()
    outputs.dwell()
    rows = []
    for family in text_string_to_metric_families(outputs.get("/metrics")[1]):
        name = family.name + "_total" * (family.type == "counter")
        labels = {label for sample in family.samples for label in sample.labels}
        own = ", ".join(f"`{label}`" for label in sorted(labels - {"receiver", "le", "quantile"}))
        rows.append((f"`{name}`", family.type, own, family.documentation))
    assert_section_current(
        "monitoring.md", "metrics", table(["Name", "Type", "Labels", "Meaning"], rows)
    )


def test_every_alert_is_documented_and_has_a_case():
    folder = ROOT / "deploy/prometheus"
    rules = yaml.safe_load((folder / "alerts.yml").read_text())["groups"][0]["rules"]
    cases = yaml.safe_load((folder / "alerts_test.yml").read_text())["tests"]
    fired = {c["alertname"] for case in cases for c in case["alert_rule_test"] if c["exp_alerts"]}
    assert fired == {rule["alert"] for rule in rules}
    rows = [
        (
            f"`{rule['alert']}`",
            rule["labels"]["severity"],
            re.sub(r"\{\{ \$labels\.(\w+) \}\}", r"*\1*", rule["annotations"]["summary"]) + ".",
            rule["annotations"]["what_to_do"],
        )
        for rule in rules
    ]
    headings = ["Alert", "Severity", "Meaning", "What to do"]
    assert_section_current("monitoring.md", "alerts", table(headings, rows))
