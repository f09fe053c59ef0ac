"""Messages are written for the command line. This swaps their commands for the page's controls."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode


@dataclass(frozen=True)
class _Remedy:
    pattern: str
    words: str = ""
    # A link's text and its page. The pattern's named groups become the link's query.
    link: tuple[str, str] | None = None


_TARGET = r"(?: --target (?P<target>[^`\s]+))?"
_DEPLOY = ("Go to Deploy", "deploy")
REMEDIES = [
    _Remedy(rf"Run `snoweaver deploy{_TARGET}`(?: once)?\.", link=_DEPLOY),
    _Remedy(rf"Run `snoweaver plan{_TARGET}` to see what is missing\.", link=_DEPLOY),
    _Remedy(rf"Run `snoweaver secrets push{_TARGET}`\.", "Press Send secrets, on the Deploy page."),
    _Remedy(
        rf"`snoweaver pipeline (?:run|resume) (?P<name>\w+){_TARGET}` \w+ it\.",
        link=("Open the pipeline", "pipelines"),
    ),
    _Remedy(r"`snoweaver pipeline run` runs it once\.", "Run now runs it once."),
    _Remedy(r"Leave out --retry-last\.", "Press Run now."),
    _Remedy(r"Run `snoweaver trust \w+`[^.]*\.", "Press Fetch the host key, in the form."),
    _Remedy(r"run `snoweaver trust` on the job", "press Fetch the host key, in the job's form"),
    _Remedy(
        r"run `snoweaver secrets push --replace`", "replace it with Send secrets, under Deploy"
    ),
    _Remedy(r"Add --overwrite to", "Tick the box above to"),
    _Remedy(r"`snoweaver trust JOB` fills it in\."),
    _Remedy(r"Give its arguments as name=value\.", "Give its variables test values."),
    _Remedy(r"Give name=value, or set", "Type a value above, or set"),
    _Remedy(r"--skip-access-checks leaves", "Skip the access checks leaves"),
    _Remedy(r", from `snoweaver build --target \S+`", ", from the Deploy page"),
    _Remedy(r"`snoweaver rows \w+` lists them", "JOB_ROWS, under Results, lists them"),
    _Remedy(r"only with `--retry`", "only if you retry it there"),
    _Remedy(r"--replace changes it\."),
    _Remedy(r" ?Give a result: --call \w+=TEXT"),
    _Remedy(r"`snoweaver job list` shows the jobs\."),
    _Remedy(r"`snoweaver job rename` sets it", "Rename sets it"),
    _Remedy(r"that `snoweaver test` runs", "that the Tests tab runs"),
    # The console has no control for these two, so it says where to type them.
    _Remedy(
        r"`(?:snoweaver )?test --record`( again)?", r"`snoweaver test --record`\1 in a terminal"
    ),
    _Remedy(r"(`snoweaver state reset[^`]*`)", r"\1 in a terminal"),
]


def for_page(message: str) -> tuple[str, dict[str, str]]:
    """The message in the page's words, and the path of each link that goes with it."""
    links = {}
    for remedy in REMEDIES:
        if found := re.search(remedy.pattern, message):
            message = re.sub(remedy.pattern, remedy.words, message)
            if remedy.link:
                text, page = remedy.link
                links[text] = f"/{page}?{urlencode(found.groupdict('local'))}"
    return message.strip(), links
