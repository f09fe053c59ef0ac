"""Draws a pipeline, for a terminal and as Mermaid."""

import re

from rich.text import Text

from snoweaver.cli.display.output import safe
from snoweaver.project.pipelines.outline import Outline, Step


def as_tree(outline: Outline) -> Text:
    """Each task is drawn under its last parent. Only a fork indents, so chains stay narrow."""
    children: dict[str, list[Step]] = {}
    for step in outline.tasks:
        for parent in step.after:
            children.setdefault(parent, []).append(step)
    unseen_parents = {step.name: len(step.after) for step in outline.tasks}
    text = Text.assemble((outline.name, "bold"), (safe(f"  {outline.starts}\n"), "dim"))
    pending = _branches([step for step in outline.tasks if not step.after], "")
    while pending:
        step, lead, below = pending.pop()
        text.append_text(_line(step, f"{lead}● "))
        for child in children.get(step.name, []):
            unseen_parents[child.name] -= 1
        ready = [child for child in children.get(step.name, []) if not unseen_parents[child.name]]
        pending += _branches(ready, below)
    for step in outline.handlers:
        text.append_text(_line(step, "○ "))
    return text


def _branches(steps: list[Step], margin: str) -> list[tuple[Step, str, str]]:
    """Each step with the margins of its own line and of the lines below it, in reverse order."""
    if len(steps) == 1:
        return [(steps[0], margin, margin)]
    return [
        (step, margin + ("├─" if index else "└─"), margin + ("│ " if index else "  "))
        for index, step in enumerate(reversed(steps))
    ]


def _line(step: Step, lead: str) -> Text:
    notes = _work(step)
    notes += [f"after {', '.join(step.after)}"] * (len(step.after) > 1)
    notes += [f"if {_condition(step)}"] if _condition(step) else []
    return Text.assemble(lead, (step.name, "cyan"), (safe(f"  {'; '.join(notes)}\n"), "dim"))


def _work(step: Step) -> list[str]:
    only = [f"only on {', '.join(step.targets)}"] if step.targets else []
    return [f"{step.kind} {step.subject}", *only]


def _condition(step: Step) -> str:
    return " and ".join(" ".join(part.split()) for part in (step.run_if, step.when) if part)


def as_mermaid(outline: Outline) -> str:
    # A prefix keeps a task named `end` from being read as a keyword.
    lines = ["flowchart TD", f"  root([{_label(outline.name, outline.starts)}])"]
    for step in (*outline.tasks, *outline.handlers):
        lines.append(f"  t_{step.name}[{_label(step.name, *_work(step))}]")
    for step in outline.tasks:
        arrow = f"-->|{_label(_condition(step))}|" if _condition(step) else "-->"
        parents = [f"t_{parent}" for parent in step.after] or ["root"]
        lines += [f"  {parent} {arrow} t_{step.name}" for parent in parents]
    followed = {parent for step in outline.tasks for parent in step.after}
    ends = [f"t_{step.name}" for step in outline.tasks if step.name not in followed] or ["root"]
    for step in outline.handlers:
        lines += [f"  {end} -.-> t_{step.name}" for end in ends]
        ends = [f"t_{step.name}"]
    return "\n".join(lines)


def _label(*lines: str) -> str:
    escaped = (
        re.sub(r"[^\w .,:/()'=-]", lambda sign: f"#{ord(sign[0])};", " ".join(line.split()))
        for line in lines
    )
    return f'"{"<br>".join(escaped)}"'
