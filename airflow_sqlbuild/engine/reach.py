"""What the end hooks may read, judged by the words in them and in all that they name."""

import re
from collections import defaultdict

from airflow_sqlbuild.templating.invocation import Invocation

# Through `context` a template can reach anything, by a name that it computes.
_WAYS_TO_RESULTS = frozenset({"results", "context"})


def end_hooks_may_read_results(invocation: Invocation) -> bool:
    manifest, texts = invocation.manifest, _texts_by_name(invocation)
    unread = [manifest.node(hook.unique_id).raw_code for hook in manifest.hooks("on-run-end")]
    odd_names = [name for name in texts if not name.isidentifier()]
    while unread:
        text = unread.pop()
        words = {*re.findall(r"\w+", text), *(name for name in odd_names if name in text)}
        if words & _WAYS_TO_RESULTS:
            return True
        unread += [named for word in words for named in texts.pop(word, ())]
    return False


def _texts_by_name(invocation: Invocation) -> dict[str, list[str]]:
    """A var counts, as its value is rendered. `postgres__grant` also counts as `grant`."""
    texts = defaultdict(list)
    for package, macros in invocation.manifest.macros.items():
        for name, macro in macros.items():
            for spelling in {name, name.partition("__")[2] or name}:
                texts[spelling].append(macro.source)
        for name, value in invocation.vars_for(package).items():
            texts[str(name)].append(str(value))
    return texts
